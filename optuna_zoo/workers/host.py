"""The process that starts workers, and kills them when the user's process is gone.

It imports the libraries and holds the parcel once, and never runs a model, so it is safe to fork: a new
worker takes milliseconds and shares the data. Being idle, it sees its input close while a worker hangs in C.
Where a fork is unsafe or missing, each worker is spawned and imports the libraries itself.
"""

import contextlib
import importlib
import multiprocessing
import os
import pickle
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from multiprocessing.connection import Connection, Listener
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

import psutil
import sklearn

from optuna_zoo.workers.parcel import Codec, Parcel

_LONGEST_FOLDER = 80  # A socket's whole path may have only about 100 bytes.


def main(answers_descriptor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the user's process.
    answers = os.fdopen(answers_descriptor, "wb")
    workers: dict[int, Any] = {}

    def answer(value: object) -> None:
        pickle.dump(value, answers)
        answers.flush()

    try:
        with contextlib.suppress(BrokenPipeError, StopIteration):
            requests = _requests()
            key, start_method, libraries, parcel = next(requests)
            start: Any = multiprocessing.get_context(start_method)
            forks = start_method == "fork"
            if forks:
                _import(libraries)
            with _short_folder() as folder, Listener(_address(folder), authkey=key) as listener:
                answer(listener.address)
                for pid in requests:
                    if pid is None:
                        with listener.accept() as line:
                            worker = start.Process(
                                target=_work, args=(line, libraries, parcel, answers_descriptor * forks)
                            )
                            worker.start()
                        workers[worker.pid] = worker
                        answer(worker.pid)
                    else:
                        kill_tree(pid)
                        workers[pid].join()
                        answer(workers.pop(pid).exitcode)
    finally:
        for pid in workers:
            kill_tree(pid)
        for worker in workers.values():
            worker.join()


def _short_folder() -> TemporaryDirectory[str]:
    too_long = os.name == "posix" and len(os.fsencode(gettempdir())) > _LONGEST_FOLDER
    return TemporaryDirectory(dir="/tmp" if too_long else None)


def _address(folder: str) -> str | None:
    """The default socket's folder is removed only by a full shutdown, which takes too long."""
    return os.path.join(folder, "socket") if os.name == "posix" else None


def _requests() -> Iterator[Any]:
    """First the parcel. Then None asks for a worker, and a process id for that worker's end and exit code."""
    # Not `sys.stdin`, which a new worker closes.
    with os.fdopen(os.dup(0), "rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)


def kill_tree(pid: int) -> None:
    """Kill a process and whatever it started."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        for each in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()


def _import(libraries: Sequence[str]) -> None:
    for library in libraries:
        importlib.import_module(library)


def _work(line: Connection, libraries: Sequence[str], parcel: Parcel, inherited_descriptor: int) -> None:
    if inherited_descriptor:
        os.close(inherited_descriptor)  # Else the user's process would not see the host die.
    _import(libraries)  # Before any job's clock starts.
    opened: list[Any] = []
    line.send_bytes(Codec([]).outcome(lambda: opened.extend(parcel.open())))
    if not opened:
        return
    context, config, codec = opened
    sklearn.set_config(**config)

    def report(step: int, value: float) -> bool:
        line.send_bytes(codec.dumps(("reported", (step, value))))
        return bool(line.recv())

    try:
        while True:
            job, deadline, reports = codec.loads(line.recv_bytes())
            line.send_bytes(codec.outcome(partial(job, context, deadline, report if reports else None)))
    except (EOFError, OSError):
        return
    except SystemExit as exit:
        # A spawned worker would close its line early in its shutdown, and be killed before it has a code.
        os._exit(exit.code if isinstance(exit.code, int) else 1)
