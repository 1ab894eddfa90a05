"""How many threads the libraries may use."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

from joblib import cpu_count, parallel_config
from threadpoolctl import ThreadpoolController

from optuna_zoo._quiet import Shared

# Below this many values in a fold, threads save nothing, and on a busy machine cost many times the fit.
_SMALL = 150_000


def thread_count(n_jobs: int | None, cells: int) -> int:
    cores = core_count(n_jobs)
    return 1 if cells < _SMALL else cores


def core_count(n_jobs: int | None) -> int:
    """`n_jobs` counts as in joblib, except that None means every core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")
    cores = cpu_count()
    wanted = cores if n_jobs is None else min(n_jobs, cores) if n_jobs > 0 else cores + 1 + n_jobs
    return max(1, int(wanted))


@functools.cache
def _pools() -> tuple[ThreadpoolController, ThreadpoolController]:
    pools = ThreadpoolController()  # Slow: it scans the loaded libraries.
    return pools.select(user_api="openmp"), pools.select(user_api="blas")


# Unlike OpenMP's limit, this one holds for every thread of the process.
blas_threads = Shared(lambda threads: _pools()[1].limit(limits=threads))


@contextmanager
def native_threads(threads: int) -> Iterator[None]:
    with _pools()[0].limit(limits=threads), blas_threads(threads):
        yield


def joblib_threads(threads: int) -> parallel_config:
    """For fitting only: a forest that predicts in threads adds its trees up in a varying order."""
    return parallel_config(backend="threading", n_jobs=threads)
