"""A script that reads a Stata, SAS or SPSS file from standard input, and pickles its frame and its value labels.

It has a process of its own, since a damaged file can crash the library.
"""

import io
import pickle
import sys

import pyreadstat

if __name__ == "__main__":
    read = getattr(pyreadstat, f"read_{sys.argv[1]}")
    frame, metadata = read(io.BytesIO(sys.stdin.buffer.read()), dates_as_pandas_datetime=True)
    pickle.dump((frame, metadata.variable_value_labels), sys.stdout.buffer)
