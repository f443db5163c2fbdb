"""How far the exact search gets on hard CSV files."""

import argparse
import warnings
from pathlib import Path

import subsetopt as so
from benchmarks.timing import print_header, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("jobs", nargs="+", help="FILE[:TARGET]=JOB, where JOB is a criterion or 'path'")
    parser.add_argument("--exclude", nargs="+", default=[], help="columns to leave out, in the files that have them")
    parser.add_argument("--time-limit", type=float, default=600)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", so.SubsetWarning)
    print_header(["Data", "Job", "Result", "Gap", "Seconds", "Nodes"])
    for name, _, job in (text.partition("=") for text in arguments.jobs):
        stem, _, target = name.partition(":")
        frame = so.read_table(arguments.folder / f"{stem}.csv").drop(columns=arguments.exclude, errors="ignore")
        data = frame, target or "y"
        options = {"method": "exact", "missing": "fill", "time_limit": arguments.time_limit}
        if job == "path":
            found = list(so.path(*data, **options).values())
            result = f"{sum(each.status == 'optimal' for each in found)} of {len(found)} sizes proven"
        else:
            found = [so.select(*data, criterion=job, **options)]
            result = f"{found[0].status}: {found[0].objective:.10g} at size {found[0].size}"
        print_row(stem, job, result, f"{max(each.gap for each in found):.1%}", found[0].seconds, f"{found[0].nodes:,}")


if __name__ == "__main__":
    main()
