"""Worker processes that are reused, and killed one by one."""

import contextlib
import os
import pickle
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection
from typing import Any

from optuna_zoo.workers.host import kill_tree
from optuna_zoo.workers.jobs import Job, Limit, OutOfTime, Report, WorkerDied
from optuna_zoo.workers.parcel import Codec, Parcel, unwrap

# A new interpreter that never imports the user's script. What libraries print goes to standard error.
_HOST = """import os
answers = os.dup(1)
os.dup2(2, 1)
from optuna_zoo.workers import host
host.main(answers)
os._exit(0)"""
START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # Elsewhere a fork is unsafe or missing.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")
_POLL = 0.02
_GRACE = 0.1  # For a job that stops by itself at its deadline.


class _Host:
    """This side of `host.main`."""

    def __init__(self, parcel: Parcel, libraries: Sequence[str], threads: int) -> None:
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _HOST],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
        self._key, self._lock = secrets.token_bytes(32), threading.Lock()
        self.address: Future[Any] = Future()
        threading.Thread(target=self._boot, args=(parcel, libraries), daemon=True).start()

    def _boot(self, parcel: Parcel, libraries: Sequence[str]) -> None:
        try:
            self.address.set_result(self._ask((self._key, START_METHOD, libraries, parcel)))
        except WorkerDied as error:
            self.address.set_exception(error)

    def _ask(self, request: object, meanwhile: Callable[[], None] = lambda: None) -> Any:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None and answers is not None
        try:
            with self._lock:
                pickle.dump(request, requests, protocol=5)
                requests.flush()
                meanwhile()
                return pickle.load(answers)
        except (EOFError, OSError, ValueError) as error:
            raise WorkerDied("The process that starts workers has died.") from error

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start_worker(self) -> "_Worker":
        lines: list[Any] = []
        pid = self._ask(None, lambda: lines.append(Client(self.address.result(), authkey=self._key)))
        return _Worker(self, pid, lines[0])

    def end_worker(self, pid: int) -> int | None:
        """The worker's exit code, if it can be known."""
        try:
            return self._ask(pid)
        except WorkerDied:
            kill_tree(pid)
            return None

    def close(self) -> None:
        process = self._process
        if not self.address.done():
            process.kill()
        with self._lock, contextlib.suppress(OSError), process:
            pass  # Leaving the block closes its input, upon which it ends the workers, and waits for it.


@dataclass(frozen=True)
class _Worker:
    host: _Host
    pid: int
    line: Connection

    @property
    def is_waiting(self) -> bool:
        """An idle worker says nothing until it dies."""
        try:
            return not self.line.poll()
        except BrokenPipeError:  # How Windows says that it has.
            return False

    def end(self) -> int | None:
        code = self.host.end_worker(self.pid)
        self.line.close()
        return code


class Pool:
    """Has as many workers as there are threads in `run` at once.

    Args:
        libraries: Modules to import once for all workers.
        threads: The most that a library starts by default.
    """

    def __init__(self, parcel: Parcel, codec: Codec, libraries: Sequence[str], threads: int) -> None:
        self._new_host, self._codec = lambda: _Host(parcel, libraries, threads), codec
        self._host, self._lock = self._new_host(), threading.Lock()
        self._idle: list[_Worker] = []
        self._cancelled, self._closed = threading.Event(), False

    @property
    def ready(self) -> bool:
        return self._host.address.done()

    def run(self, job: Job, limit: Limit, report: Report | None) -> Any:
        cancelled = self._cancelled
        worker = self._worker(limit.deadline, cancelled)
        end, late = limit.begin()
        message = self._codec.dumps((job, end, report is not None))
        try:
            return self._converse(worker, message, end, cancelled, report)
        except OutOfTime:
            raise (OutOfTime if cancelled.is_set() else late) from None

    def _worker(self, deadline: float, cancelled: threading.Event) -> _Worker:
        with self._lock:
            if self._closed:
                raise OutOfTime
            if self._host.address.done() and not self._host.alive:
                self._host.close()
                self._host = self._new_host()
            host = self._host
            while self._idle:
                worker = self._idle.pop()
                if worker.host is host and worker.is_waiting:
                    return worker
                worker.end()
        while not wait([host.address], _POLL).done:
            if cancelled.is_set() or time.monotonic() > deadline:
                raise OutOfTime
        host.address.result()
        worker = host.start_worker()
        self._converse(worker, None, deadline, cancelled, None)
        return worker

    def _converse(
        self,
        worker: _Worker,
        job: bytes | None,
        end: float,
        cancelled: threading.Event,
        report: Report | None,
    ) -> Any:
        """The outcome of the job or, with none, of opening the parcel."""
        kind, keep = "reported", False
        try:
            if job is not None:
                worker.line.send_bytes(job)
            while kind == "reported":
                while not worker.line.poll(_POLL):
                    if cancelled.is_set() or time.monotonic() > end + _GRACE:
                        raise OutOfTime
                kind, content = self._codec.loads(worker.line.recv_bytes())
                if kind == "reported" and report is not None:
                    worker.line.send(report(*content))
            keep = job is not None or kind == "returned"
        except (EOFError, ConnectionError):
            keep = True  # It is ended here, for its exit code.
            raise WorkerDied(_cause(worker.end())) from None
        finally:
            if not keep:
                worker.end()
        if keep and job is not None:
            with self._lock:
                self._idle.append(worker)
        return unwrap(kind, content)

    def cancel(self) -> None:
        cancelled, self._cancelled = self._cancelled, threading.Event()
        cancelled.set()

    def retire_idle(self) -> None:
        """Free the memory that idle workers hold."""
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            worker.end()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._cancelled.set()
        self.retire_idle()
        self._host.close()


def _cause(code: int | None) -> str:
    if code is None or code >= 0:
        return "The worker process exited" + ("." if code is None else f" with code {code}.")
    name = signal.Signals(-code).name
    hints = {"SIGKILL": ", as happens when memory runs out", "SIGSEGV": " (a segmentation fault)"}
    return f"The worker process was killed by {name}{hints.get(name, '')}."
