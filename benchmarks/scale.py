"""Clusters, checkpoints and tables larger than memory: `python -m benchmarks.scale workers|kills|memory`.

Every process that this starts listens on 127.0.0.1 alone.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import subsetopt as so
from benchmarks.loopback import Loopback
from benchmarks.simulation import Recorded, measure_costs, simulate
from benchmarks.timing import once, print_header, print_row
from subsetopt.datasets import make_grouped

SEARCH = {"criterion": "mae", "method": "exact", "time_limit": None, "n_jobs": 1}

# It says when the search has begun, and with the answer how long the search took.
KILLABLE = """
import json, sys
import subsetopt as so
from subsetopt.datasets import make_grouped
columns, seed, options = json.loads(sys.argv[1])
so.select(*make_grouped(100, 15), **options | {"checkpoint": None})
print(flush=True)
best = so.select(*make_grouped(100, columns, seed), **options)
print(json.dumps([best.features, best.status, best.seconds]))
"""

# ru_maxrss would include the memory of the parent that forked it.
MEASURED = """
import json, re, sys
import subsetopt as so
best = so.select(sys.argv[1], "y")
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(json.dumps([best.features, best.status, best.n_rows, peak]))
"""


def workers(arguments: argparse.Namespace) -> None:
    """Time some real workers, and simulate more from what their tasks and messages cost."""
    X, y = make_grouped(100, arguments.columns or 50, arguments.seed)
    seconds, answers = [], []
    print_header(["One-thread workers", "Seconds", "Speed-up", "Tasks", "Median task (ms)", "Nodes"])
    with Loopback() as cluster:
        for count in range(1, arguments.real + 1):
            cluster.add_worker()
            cluster.warm_up(SEARCH)
            with Recorded() as record:
                best = so.select(X, y, client=cluster.client, **SEARCH)
            if count == 1:
                costs = measure_costs(cluster.client, X, y, SEARCH, record)
                one_core, nodes = arguments.stretch * sum(record.work) * costs.unit, best.nodes
            seconds.append(best.seconds)
            answers.append((best.features, best.status))
            assert answers[-1] == (answers[0][0], "optimal")
            typical = 1e3 * statistics.median(record.seconds)
            print_row(count, best.seconds, seconds[0] / best.seconds, len(record.seconds), typical, f"{best.nodes:,}")
    print(
        f"\nA task costs {1e3 * costs.serial:.2f} ms in the client or the scheduler, whichever is slower, and "
        f"{1e3 * costs.latency:.2f} ms there and back. A unit of work takes {1e9 * costs.unit:.2f} ns."
    )
    print(f"The simulated search takes {one_core:.0f} s on one core.")
    print_header(["Simulated workers", "Seconds", "Busy", "Speed-up", "Efficiency", "Tasks", "Nodes over one worker's"])
    for count in arguments.simulate:
        run = simulate(X, y, SEARCH, count, costs, arguments.stretch)
        assert (run.features, "optimal") == answers[0]
        speed_up = one_core / run.seconds
        print_row(
            count, run.seconds, f"{run.busy:.0%}", speed_up, f"{speed_up / count:.0%}", run.tasks, run.nodes / nodes
        )


def kills(arguments: argparse.Namespace) -> None:
    """Kill the main process in half the searches and a worker in the others, each at a random moment."""
    columns, rng = arguments.columns or 44, random.Random(0)
    X, y = make_grouped(100, columns, arguments.seed)
    so.select(*make_grouped(100, 15), **SEARCH)
    whole = so.select(X, y, **SEARCH)
    print(f"The undisturbed search takes {whole.seconds:.3g} s.")
    print_header(["Killed", "Kills", "Same proven optimum", "Mean work repeated", "Most"])

    def report(victim: str, outcomes: list[tuple[list[int], str, float]]) -> None:
        same = sum((features, status) == (whole.features, "optimal") for features, status, _ in outcomes)
        shares = [share for *_, share in outcomes]
        print_row(victim, len(outcomes), same, f"{statistics.mean(shares):.1%}", f"{max(shares):.1%}")
        assert same == len(outcomes)

    moments = [rng.uniform(0.05, 0.8) * whole.seconds for _ in range(arguments.kills // 2)]
    report("Main process", [_kill_main(columns, arguments.seed, moment, whole.seconds) for moment in moments])
    with Loopback() as cluster:
        cluster.add_worker()
        outcomes, pending = [], [moment / 2 for moment in moments]
        while pending:
            moment = pending.pop()
            cluster.add_worker()
            cluster.warm_up(SEARCH)
            killer = threading.Timer(moment, cluster.kill_worker)
            killer.start()
            with Recorded() as record:
                best = so.select(X, y, client=cluster.client, **SEARCH)
            if killer.is_alive():  # the search ended first
                killer.join()
                pending.append(moment / 2)
            else:
                outcomes.append((best.features, best.status, max(record.work) / sum(record.work)))
        report("A worker (at worst, the largest task is repeated)", outcomes)


def _kill_main(columns: int, seed: int, moment: float, undisturbed: float) -> tuple[list[int], str, float]:
    """Return the answer of the resumed search, and the share by which both sittings exceed an undisturbed one."""
    with tempfile.TemporaryDirectory() as folder:
        call = json.dumps([columns, seed, SEARCH | {"checkpoint": f"{folder}/search"}])
        command = [sys.executable, "-c", KILLABLE, call]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as first:
            first.stdout.readline()
            time.sleep(moment)
            first.kill()
            if first.stdout.read():  # it had already ended
                return _kill_main(columns, seed, moment / 2, undisturbed)
        features, status, seconds = json.loads(subprocess.check_output(command))
    return features, status, (moment + seconds) / undisturbed - 1


def memory(arguments: argparse.Namespace) -> None:
    """Search a Parquet file in a new process, and compare with the first rows in memory. It needs Linux."""
    columns, rng = arguments.columns or 50, np.random.default_rng(arguments.seed)
    names, group = [f"x{j}" for j in range(columns)], min(arguments.rows, 1_000_000)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.parquet")
        schema = pa.schema([(name, pa.float32()) for name in [*names, "y"]])
        with pyarrow.parquet.ParquetWriter(file, schema, compression="none", use_dictionary=False) as writer:
            for start in range(0, arguments.rows, group):
                X = rng.random((columns, min(group, arguments.rows - start)), np.float32)
                X[1:] += X[:-1] / 2
                writer.write_table(
                    pa.table([*X, X[::7].sum(axis=0) + rng.standard_normal(X.shape[1], np.float32)], schema=schema)
                )
        cut = pyarrow.parquet.ParquetFile(file).read_row_group(0).to_pandas()
        expected = so.select(cut, "y").features  # this also compiles the kernels
        seconds, output = once(lambda: subprocess.check_output([sys.executable, "-c", MEASURED, file]))
        features, status, rows, peak = json.loads(output)
        same = features == expected
        print_header(
            ["Rows", "Columns", "File (GB)", "Seconds", "Peak RSS (MiB)", "Status", f"As {len(cut):,} rows in memory"]
        )
        print_row(f"{rows:,}", columns, file.stat().st_size / 1e9, seconds, peak >> 20, status, "yes" if same else "no")
        assert same


if __name__ == "__main__":
    targets = {target.__name__: target for target in (workers, kills, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=targets)
    parser.add_argument("--columns", type=int, help="by default 50, or 44 for kills")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real", type=int, choices=(1, 2), default=2, help="the most real workers")
    parser.add_argument("--stretch", type=float, default=1, help="simulate a search this many times as long")
    parser.add_argument("--simulate", type=int, nargs="*", default=[16, 64, 256], help="each repeats the search once")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--rows", type=int, default=20_000_000)
    given = parser.parse_args()
    warnings.simplefilter("ignore", so.SubsetWarning)
    targets[given.target](given)
