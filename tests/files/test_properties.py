import contextlib
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subsetopt.core.errors import InputError
from subsetopt.files import read_table

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

FLOATS = st.floats(allow_nan=False, allow_infinity=False)
LEVELS = st.text('ab,;"|\t\n é', max_size=6).map("<{}>".format)
PIECES = [
    *',,,;;\t| \n\n\n\r"".-()%$\0é\ufeff',
    *["y", "y", "Y", "x", "1", "23", "1.234", "0,5", "1e999", "nan", "NA", "true", "Total", "1/2/2024", "2024-13-01"],
]


@quick
@given(
    rows=st.lists(st.tuples(FLOATS, LEVELS, st.integers(-(2**63), 2**63 - 1)), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    labels=st.booleans(),
)
def test_a_written_table_comes_back_exactly(rows, separator, mark, encoding, labels):
    frame = pd.DataFrame([*rows, (0.5, "<>", 0)], columns=["y", "level", "count"])
    content = frame.to_csv(sep=separator, decimal=mark, index=labels, lineterminator="\n").encode(encoding)
    pd.testing.assert_frame_equal(read_table(io.BytesIO(content), "y").reset_index(drop=True), frame, check_exact=True)


@quick
@given(
    content=st.binary(max_size=40) | st.lists(st.sampled_from(PIECES), max_size=30).map("".join).map(str.encode),
    header=st.sampled_from([b"", b"y\n", b"x,y\n", b"x;y\n", b",y\n"]),
    target=st.sampled_from(["y", None]),
)
def test_any_bytes_give_a_table_or_a_refusal(content, header, target):
    with contextlib.suppress(InputError):
        frame = read_table(io.BytesIO(header + content), target)
        assert frame.size
        assert frame.columns.is_unique
        assert (np.diff(frame.index) > 0).all()


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_excel])
def test_a_corrupted_binary_file_gives_a_table_or_a_refusal(write):
    file, rng = io.BytesIO(), np.random.default_rng(0)
    write(pd.DataFrame({"level": list("abcabc"), "y": rng.normal(size=6)}), file)
    for _ in range(60):
        content = np.frombuffer(file.getvalue(), np.uint8).copy()
        content[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        with contextlib.suppress(InputError):
            assert "y" in read_table(io.BytesIO(content.tobytes()), "y")
