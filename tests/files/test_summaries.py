import io
import itertools

import numpy as np
import pandas as pd
import pytest

from subsetopt.core.errors import InputError, gathered
from subsetopt.files import large, read_table


def shops(n=36, seed=0):
    rng = np.random.default_rng(seed)
    numbers = {"area": rng.uniform(40, 160, n).round(1), "staff": rng.integers(2, 60, n)}
    return pd.DataFrame({"shop": [f"s{i}" for i in range(n)], **numbers, "sales": rng.gamma(4, 90, n).round(2)})


def summary(rows, *statistics, digits=2):
    return rows.drop(columns="shop").agg(list(statistics)).round(digits).assign(shop="итог")


def groups(rows, *sizes):
    edges = np.cumsum([0, *sizes]) * len(rows) // sum(sizes)
    return [rows[a:b] for a, b in itertools.pairwise(edges)]


def subtotalled(rows, *sizes, statistics=("sum",)):
    return [part for group in groups(rows, *sizes) for part in (group, summary(group, *statistics))]


def read(parts):
    with gathered() as heard:
        table = read_table(io.BytesIO(pd.concat(parts)[list(shops())].to_csv(index=False).encode()), "sales")
    return table, " ".join(map(str, heard))


LAYOUTS = {
    "total": lambda f: [f, summary(f, "sum")],
    "total of one column": lambda f: [f, summary(f, "sum")[["shop", "sales"]]],
    "total with a mean in it": lambda f: [f, summary(f, "sum").assign(area=round(f.area.mean(), 1))],
    "rounded total first": lambda f: [summary(f, "sum", digits=0), f],
    "rounded mean": lambda f: [f, summary(f, "mean", digits=1)],
    "whole mean and deviation": lambda f: [f, summary(f, "mean", "std", digits=0)],
    "deviation": lambda f: [f, summary(f, "std")],
    "description": lambda f: [f, summary(f, "count", "min", "median", "max", "mean", "std")],
    "both ends": lambda f: [summary(f, "sum"), f, summary(f, "mean", "std")],
    "in the middle": lambda f: [f[:17], summary(f, "sum", "mean"), f[17:]],
    "subtotals": lambda f: [*subtotalled(f, 2, 3, 4), summary(f, "sum")],
    "subtotals first": lambda f: [summary(f, "sum"), *subtotalled(f, 2, 3, 4)[::-1]],
    "subtotal of one row": lambda f: [f[:1], summary(f[:1], "sum"), *subtotalled(f[1:], 1, 1)],
    "nested": lambda f: [x for g in groups(f, 1, 1) for x in (*subtotalled(g, 1, 1, 1), summary(g, "sum"))],
    "means of groups": lambda f: subtotalled(f, 1, 1, 1, statistics=("mean", "std")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n", [36, 900])
def test_summary_rows_are_left_out_with_a_warning(layout, n):
    table, warning = read(LAYOUTS[layout](shops(n)))
    assert sorted(table.shop) == sorted(shops(n).shop)
    assert "left out" in warning


@pytest.mark.parametrize("layout", ["total", "description", "both ends", "in the middle", "subtotals", "nested"])
def test_a_long_table_is_searched_too(layout):
    assert list(read(LAYOUTS[layout](shops(12_000)))[0].shop) == list(shops(12_000).shop)


def test_a_label_among_numbers_goes_with_its_row():
    rows = shops().assign(shop=range(2001, 2037))
    assert read([rows, summary(rows, "mean")])[0].shop.tolist() == list(range(2001, 2037))


def test_ordinary_rows_are_all_kept():
    rng = np.random.default_rng(0)
    design = np.array([*itertools.product([100, 200], [30, 90], [1.5, 4.5]), (150, 60, 3)])
    for seed in range(25):
        size = rng.integers(5, 80), 3
        counts, walks = rng.poisson(rng.uniform(0.3, 20), size), rng.normal(size=size).cumsum(axis=0).round(1)
        repeated = np.repeat(rng.normal(size=size), rng.integers(1, 5, size[0]), axis=0)
        invoices = (rng.integers(1, 30, (size[0], 1)) * [17.99, 3.418, 21.408]).round(2)
        for cells in (counts, walks, repeated, invoices, shops(size[0], seed).iloc[:, 1:].to_numpy()):
            assert read([pd.DataFrame(cells, columns=list(shops())[1:]).assign(shop="a")])[1] == ""
    assert read([pd.DataFrame(design, columns=list(shops())[1:]).assign(shop="a")])[1] == ""


def test_batches_drop_summaries_at_the_end_and_refuse_earlier_ones(tmp_path, monkeypatch):
    def batches(layout):
        pd.concat(LAYOUTS[layout](shops(2000)))[list(shops())].to_csv(tmp_path / "t.csv", index=False)
        with gathered():
            return pd.concat(large.open_table(tmp_path / "t.csv", "sales").frames())

    monkeypatch.setattr(large, "STREAM_BYTES", 0)
    monkeypatch.setattr(large, "BATCH_BYTES", 8000)
    assert len(batches("total")) == len(batches("deviation")) == 2000
    with pytest.raises(InputError, match="Line 2 holds totals"):
        batches("rounded total first")
    with pytest.raises(InputError, match=r"446.* hold totals"):
        batches("subtotals")


def test_rows_that_look_like_totals_can_be_kept():
    text = pd.concat([shops(), summary(shops(), "sum").assign(shop="Total")]).to_csv(index=False).encode()
    assert [len(read_table(io.BytesIO(text), "sales", keep_totals=keep)) for keep in (False, True)] == [36, 37]
