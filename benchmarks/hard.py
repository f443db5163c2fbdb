"""How far the exact search gets on hard CSV files."""

import argparse
import warnings
from pathlib import Path

import subsetopt as so
from benchmarks.timing import print_header, print_row, read_problem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="+", help="FILE[:TARGET]=JOB, where JOB is a criterion or 'path'")
    parser.add_argument("--time-limit", type=float, default=600)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", so.SubsetWarning)
    print_header(["Data", "Job", "Result", "Gap", "Seconds", "Nodes"])
    for name, _, job in (text.partition("=") for text in arguments.jobs):
        data, options = read_problem(arguments.folder, name), {"method": "exact", "time_limit": arguments.time_limit}
        if job == "path":
            found = list(so.path(*data, **options).values())
            result = f"{sum(each.status == 'optimal' for each in found)} of {len(found)} sizes proven"
        else:
            found = [so.select(*data, criterion=job, **options)]
            result = f"{found[0].status}: {found[0].objective:.10g} at size {found[0].size}"
        print_row(name, job, result, f"{max(each.gap for each in found):.1%}", found[0].seconds, f"{found[0].nodes:,}")


if __name__ == "__main__":
    main()
