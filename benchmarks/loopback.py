"""A Dask cluster of separate processes on 127.0.0.1, started with the commands that the manual gives."""

import subprocess
import sys
import tempfile
from typing import Any, Self

from distributed import Client

import subsetopt as so
from subsetopt.datasets import make_grouped

_LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Loopback:
    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory()
        self._file = f"{self._folder.name}/scheduler.json"
        self._scheduler = self._start("scheduler", "--port", "0")
        self._workers: list[subprocess.Popen[bytes]] = []
        self.client = Client(scheduler_file=self._file, set_as_default=False)
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        for process in [*self._workers, self._scheduler]:
            process.kill()
            process.wait()
        self._folder.cleanup()

    def add_worker(self) -> None:
        self._workers.append(
            self._start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", self._folder.name)
        )
        self.client.wait_for_workers(len(self._workers), timeout=60)

    def kill_worker(self) -> None:
        """Send SIGKILL to the oldest worker."""
        victim = self._workers.pop(0)
        victim.kill()
        victim.wait()

    def warm_up(self, options: dict[str, Any]) -> None:
        """Load the kernels here and on every worker."""
        X, y = make_grouped(100, 15)
        so.select(X, y, **options)
        self.client.run(so.select, X, y, **options)

    def _start(self, role: str, *arguments: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", self._file, *_LOOPBACK, *arguments]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
