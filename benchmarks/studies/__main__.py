"""Rerun the studies of Park & Klabjan's online supplement. A run that is stopped resumes from its results folder."""

import argparse
import contextlib
import io
import math
import re
import sys
from pathlib import Path

import pandas as pd

from benchmarks.studies import big_m, display, relevance, solvers, theta
from benchmarks.studies.running import records_of, run
from benchmarks.studies.study import SETTINGS, Study
from subsetopt.core.atomic import write_text

STUDIES = {
    study.name: study
    for study in (
        *(solvers.LEAPS, big_m.RATIOS, big_m.SENSITIVITY, solvers.LOGICAL, big_m.BUILDING),
        *(theta.HEURISTIC, theta.RANDOM, relevance.SIZES, relevance.SHAPES, relevance.TIMES),
    )
}


def section(study: Study, records: pd.DataFrame, folder: Path) -> str:
    """Return a study's tables in Markdown, and save its figure under `folder`."""
    with contextlib.redirect_stdout(io.StringIO()) as text:
        if (figure := study.report(records)) is not None:
            (folder / "figures").mkdir(exist_ok=True)
            display.save(figure, folder / "figures" / f"{study.name}.png")
            print(f"\n![The study {study.name}](figures/{study.name}.png)")
    return text.getvalue()


def publish(page: Path, name: str, text: str) -> None:
    """Replace what stands between a study's two markers in a page."""
    markers = rf"(?<=<!-- {name} -->\n).*?(?=<!-- /{name} -->)"
    content, count = re.subn(markers, lambda _: f"{text}\n", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    if not count:
        raise SystemExit(f"{page} lacks the markers <!-- {name} --> and <!-- /{name} -->.")
    write_text(page, content)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.studies", description=__doc__)
    parser.add_argument(
        "names", nargs="+", choices=["all", *STUDIES], metavar="NAME", help=f"all, {', '.join(STUDIES)}"
    )
    parser.add_argument("--setting", choices=SETTINGS, default="quick", help="how many instances, and how long on each")
    parser.add_argument("--results", type=Path, default=Path("build/studies"), help="the folder to resume from")
    parser.add_argument("--processes", type=int, default=1, help="solves at once, each on one thread")
    parser.add_argument("--minutes", type=float, default=math.inf, help="start no job after this long")
    parser.add_argument("--page", type=Path, help="write the tables into this page, and the figures beside it")
    arguments = parser.parse_args()
    if arguments.page and not arguments.page.is_file():
        parser.error(f"--page {arguments.page} does not exist")
    studies = [study for name, study in STUDIES.items() if {name, "all"} & set(arguments.names)]
    run(studies, arguments.setting, arguments.results, arguments.processes, 60 * arguments.minutes)
    for study in studies:
        records = records_of(study, arguments.setting, arguments.results)
        if records.empty:
            print(f"{study.name} has no whole round yet, and is left out.", file=sys.stderr)
            continue
        text = section(study, records, arguments.page.parent if arguments.page else arguments.results)
        print(f"\n## {study.name}\n{text}", end="")
        if arguments.page:
            publish(arguments.page, study.name, text)


if __name__ == "__main__":
    main()
