"""Keeps compiled kernels on disk. Whatever goes wrong there costs only a recompile."""

import contextlib
import hashlib
import os
import pickle
import re
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
import platformdirs
from numba.core.codegen import get_host_cpu_features

_PACKAGE = Path(sys.modules["subsetopt"].__path__[0])
_DECORATOR = re.compile(rb"@(?:kernel|step|inlined|hook|\w+\.register)\b")
_IMPORT = re.compile(rb"from subsetopt\.([\w.]+) import (\([^)]*\)|.*)")
_CONSTANT = re.compile(rb"\b[A-Z][A-Z0-9_]+\b")


def kernel_sources(package: Path) -> dict[str, bytes]:
    """Return, by module, the files that hold compiled code, and those whose constants get compiled into it."""
    sources = {
        ".".join(file.relative_to(package).with_suffix("").parts): file.read_bytes() for file in package.rglob("*.py")
    }
    pending = [
        name for name, text in sources.items() if b"numba" in text or b"kernel(" in text or _DECORATOR.search(text)
    ]
    found: dict[str, bytes] = {}
    while pending:
        if (name := pending.pop()) in sources and name not in found:
            found[name] = sources[name]
            pending += [module.decode() for module, names in _IMPORT.findall(found[name]) if _CONSTANT.search(names)]
    return dict(sorted(found.items()))


def folder_name(package: Path) -> str:
    """Hash all that decides the machine code. Numba's own check misses edits to a callee in another file."""
    config = numba.config
    features = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    processor = llvm.get_process_triple(), config.CPU_NAME or llvm.get_host_cpu_name(), features
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
    digest = hashlib.sha256(repr((processor, versions, config.ENABLE_AVX, bool(config.BOUNDSCHECK))).encode())
    for text in kernel_sources(package).values():
        digest.update(text)
    return digest.hexdigest()[:16]


def _folder() -> Path:
    """Choose the user's cache directory or, for a user without a home to write in, the package's own."""
    name = folder_name(_PACKAGE)
    usual = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("subsetopt"), name)
    with contextlib.suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
    return usual if os.path.isdir(usual) else _PACKAGE / "__pycache__" / name


FOLDER = _folder()
_CONFIGURING = threading.Lock()


class KernelCache:
    """Stands in for the cache of a Numba dispatcher, which would run a garbled file, and fails on a full disk.

    Each signature has one file, which starts with a checksum. So there is no index to share, and no lock to take: a
    file that is half written counts as absent, and is written again.
    """

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self._function, self.cache_path = function, folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        from numba.core.compiler import CompileResult

        file = self._file(signature)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        checksum, _, payload = content.partition(b"\n")
        if checksum != _checksum(file, payload):
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from numba.core.serialize import dumps

        if compiled.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        file, payload = self._file(signature), dumps(compiled._reduce())
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(_checksum(file, payload) + b"\n" + payload)

    def _file(self, signature: Any) -> Path:
        function = self._function
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        key = repr((function.__module__, function.__qualname__, captured, [_layout(kind) for kind in signature]))
        return self.cache_path / f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"


def use_numbas_cache(dispatcher: Any, folder: Path) -> None:
    """Do with Numba's public interface what can be done: outlive a cut file and a full disk, but not a garbled file."""
    with _CONFIGURING, contextlib.suppress(RuntimeError):  # no folder is writable
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            numba.config.CACHE_DIR = theirs
    compile_once = dispatcher.compile

    def compile_despite_faults(signature: Any) -> Any:
        for _ in range(2):  # loading may fail and then saving, by when the dispatcher holds the code
            try:
                return compile_once(signature)
            except (EOFError, pickle.UnpicklingError):
                shutil.rmtree(folder, ignore_errors=True)
            except OSError:
                continue
        return compile_once(signature)

    dispatcher.compile = compile_despite_faults


def _layout(kind: Any) -> Any:
    """Describe an argument's type. Numba's name for a named tuple leaves out its module and its fields."""
    if isinstance(kind, numba.types.BaseNamedTuple):
        return kind.instance_class.__module__, kind.instance_class.__name__, kind.fields, [*map(_layout, kind)]
    return str(kind)


def _checksum(file: Path, payload: bytes) -> bytes:
    """The place counts too, so that a file copied from another processor's folder is not run."""
    return hashlib.sha256(f"{file.parent.name}/{file.name}".encode() + payload).hexdigest().encode()
