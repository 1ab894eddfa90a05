"""A model that goes wrong on request, and ways to watch other processes."""

import ctypes
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import psutil
from sklearn.base import BaseEstimator, RegressorMixin
from threadpoolctl import threadpool_info

from optuna_zoo.workers import pool

# "spawn" starts workers as macOS and Windows do, also in the scripts that tests run.
pool.START_METHOD = os.environ.get("OPTUNA_ZOO_TEST_START_METHOD", pool.START_METHOD)


def hang():
    """In C, holding the interpreter lock, so that no handler and no thread can run."""
    while True:
        ctypes.PyDLL("kernel32").Sleep(10**6) if os.name == "nt" else ctypes.PyDLL(None).sleep(1000)


class Odd(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


class Faulty(RegressorMixin, BaseEstimator):
    """Predicts the mean plus `shift`. Each fit adds a line to the file `log`."""

    def __init__(
        self, fault="none", shift=1.0, seconds=0.0, rows_a_second=np.inf, from_rows=0, log=None, n_jobs=None
    ):
        self.fault, self.shift, self.seconds, self.rows_a_second = fault, shift, seconds, rows_a_second
        self.from_rows, self.log, self.n_jobs = from_rows, log, n_jobs

    def fit(self, X, y):
        start, fault = time.time(), self.fault if len(y) >= self.from_rows else "none"
        time.sleep(self.seconds + len(y) / self.rows_a_second)
        if self.log:
            threads = max(self.n_jobs or 1, *(each["num_threads"] for each in threadpool_info()))
            with open(self.log, "a") as file:
                print(os.getpid(), start, time.time(), threads, len(y), fault, file=file)
        if fault == "raise":
            raise Odd("this", "that")
        if fault == "hang":
            hang()
        if fault == "segfault":
            signal.signal(signal.SIGSEGV, signal.SIG_DFL)
            ctypes.string_at(0)
        if fault == "memory":  # What the kernel does.
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "exit":
            sys.exit(3)
        self.mean_, self.rows_ = y.mean() + self.shift, len(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def fits(log="fits.log"):
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    return [
        dict(
            zip(("pid", "start", "end", "threads", "rows", "fault"), [*map(float, f[:5]), f[5]], strict=True)
        )
        for f in map(str.split, lines)
    ]


def start(code):
    """A script with no main guard, in a process group of its own."""
    head = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    head += "import optuna_zoo as oz\nfrom faults import *\nfrom tables import *\n"
    script = Path(f"script_{len(list(Path().glob('script_*')))}.py")
    script.write_text(head + "X, y = numeric_table('regression')\n" + textwrap.dedent(code))
    return subprocess.Popen(
        [sys.executable, script],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def until(condition, seconds=90):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return result


def living(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))
