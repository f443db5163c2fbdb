"""Tables and figures."""

import io
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.timing import print_header, print_row


def print_table(table: pd.DataFrame, caption: str) -> None:
    """Print a frame with its index, under a caption."""
    print(f"\n{caption}")
    table = table.reset_index()
    print_header(map(str, table.columns))
    for row in table.itertuples(index=False):
        print_row(*("" if pd.isna(cell) else round(cell, 4) + 0.0 if isinstance(cell, float) else cell for cell in row))


def budget(records: pd.DataFrame) -> str:
    return f"Instances of each shape: {records.seed.nunique()}. Limit: {records.limit.max():g} s a solve."


def times(records: pd.DataFrame, rows: list[str], column: str) -> pd.DataFrame:
    """Return mean seconds, each with the number of solves that ended in a proof."""
    cells = records.groupby([*rows, column], sort=False)[["seconds", "proven"]].apply(
        lambda runs: f"{runs.seconds.mean():.3g} ({runs.proven.sum()}/{len(runs)})"
    )
    return cells.unstack(column, sort=False)


def panels(rows: int, columns: int, width: float = 3.2, height: float = 2.5) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure(figsize=(width * columns, height * rows), dpi=80, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).tolist()


def save(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which keeps it small enough to commit."""
    figure.savefig(drawn := io.BytesIO(), format="png")
    Image.open(drawn).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def draw_lines(axes: Axes, table: pd.DataFrame, **labels: str) -> None:
    """Draw a line for each column."""
    for (name, values), marker in zip(table.items(), "osd^v", strict=False):
        axes.plot(table.index, values, marker=marker, markersize=4, label=str(name))
    axes.set(**labels)
    axes.legend(title=table.columns.name, fontsize="small")


def heat_maps(tables: Mapping[str, Mapping[str, pd.DataFrame]]) -> Figure:
    """Draw a row of heat maps for each outer key. Maps with the same inner key share their colours."""
    measures = list(next(iter(tables.values())))
    height = 1.0 + 0.2 * max(len(row[measures[0]]) for row in tables.values())
    figure, grid = panels(len(measures), len(tables), width=5.2, height=height)
    for measure, line in zip(measures, grid, strict=True):
        top = max(row[measure].max(axis=None) for row in tables.values())
        for (title, row), axes in zip(tables.items(), line, strict=True):
            table = row[measure]
            axes.imshow(table, cmap="Blues", vmin=0, vmax=1.7 * top or 1, aspect="auto")
            axes.set_xticks(range(table.shape[1]), map(str, table.columns), fontsize=8)
            axes.set_yticks(range(len(table)), map(str, table.index), fontsize=8)
            axes.set(title=f"{measure}, {title}", xlabel=table.columns.name, ylabel=table.index.name)
            for i, values in enumerate(table.to_numpy()):
                for j, value in enumerate(values):
                    axes.text(j, i, f"{value:.1f}", ha="center", va="center", fontsize=8)
    return figure
