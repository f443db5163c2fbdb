"""Wide data: the paper's heuristics, rivals at equal size, and what the criteria choose and how well they predict.

Run `python -m benchmarks.wide cores|rivals|noise|prediction`. Each has its own `--help`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from benchmarks import wide_quality, wide_search


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    def add(job: Callable[..., None]) -> argparse.ArgumentParser:
        style = argparse.ArgumentDefaultsHelpFormatter
        command = commands.add_parser(job.__name__, help=job.__doc__, formatter_class=style)
        command.set_defaults(job=job)
        return command

    cores, rivals = add(wide_search.cores), add(wide_search.rivals)
    noise, prediction = add(wide_quality.noise), add(wide_quality.prediction)
    cores.add_argument("--instances", type=int, default=6, help="each is solved under both criteria")
    cores.add_argument("--heuristic-seconds", type=float, default=20, help="time limit of Core-Heuristic")
    cores.add_argument("--random-seconds", type=float, default=60, help="time limit of Core-Random")
    cores.add_argument("--auto-seconds", type=float, default=5, help="time limit of auto")
    rivals.add_argument("--sizes", type=int, nargs="+", default=[5, 10], help="subset sizes")
    rivals.add_argument("--seconds", type=float, default=5, help="our time limit")
    rivals.add_argument("--max-fits", type=int, default=5000, help="skip SequentialFeatureSelector above this")
    noise.add_argument("--repeats", type=int, default=20, help="data sets of each shape")
    prediction.add_argument("--repeats", type=int, default=12, help="data sets of each scenario, or splits of a file")
    for command in (rivals, prediction):
        command.add_argument("--data", type=Path, help="a folder of CSV files")
        command.add_argument("--sets", nargs="+", default=[], metavar="FILE[:TARGET]", help="which; by default all")
    for command in (noise, prediction):
        command.add_argument("--patience", type=float, default=0.1, help="of tabu search; 0 uses auto throughout")
    for command in (cores, noise, prediction):
        command.add_argument("--processes", type=int, default=2, help="each uses one thread")

    options = vars(parser.parse_args())
    if options.get("data") and not options["sets"]:
        options["sets"] = sorted(file.stem for file in options["data"].glob("*.csv"))
    if options.get("sets") and not options["data"]:
        parser.error("--sets needs --data")
    options.pop("job")(**options)


if __name__ == "__main__":
    main()
