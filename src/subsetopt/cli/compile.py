"""`subsetopt compile`"""

import time
from typing import Annotated

from subsetopt.cli.command import option
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.registry import LOSSES

EXAMPLES = ["compile", "compile --n-jobs 1"]


def compile(
    n_jobs: Annotated[int, option("Effort", "Processes. -1 is one for each core.", "N")] = -1,
) -> None:
    """Compile every kernel now, so that no search on this machine has to."""
    from subsetopt.cli.rehearsal import rehearse_all
    from subsetopt.kernels.compiler.cache import FOLDER

    start, ready, compiled = time.perf_counter(), set(), set()
    for loss, kernels in zip(LOSSES, rehearse_all(Options(n_jobs=n_jobs).threads), strict=True):
        print(f"{loss} loss is ready", flush=True)
        ready |= set(kernels)
        compiled |= {name for name, was_compiled in kernels.items() if was_compiled}
    if sum(file.is_file() for file in FOLDER.rglob("*")) < len(ready):
        raise InputError(f"The kernels cannot be saved in {FOLDER}. Set NUMBA_CACHE_DIR to a folder that is writable.")
    print(f"Compiled {len(compiled)} of {len(ready)} kernels in {time.perf_counter() - start:.0f} s.")
    print(f"They are all in {FOLDER}")
