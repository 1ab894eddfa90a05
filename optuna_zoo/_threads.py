"""How many threads the libraries may use."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path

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
def _pools() -> tuple[ThreadpoolController, ThreadpoolController, ThreadpoolController]:
    """OpenMP's threads, those of every BLAS, and those of the BLAS that comes in SciPy's wheel."""
    pools = ThreadpoolController()  # Slow: it scans the loaded libraries.
    blas = pools.select(user_api="blas")
    paths = [each["filepath"] for each in blas.info()]
    in_scipy = [path for path in paths if any(map(Path(path).match, ("scipy.libs/*", "scipy/.dylibs/*")))]
    return pools.select(user_api="openmp"), blas, blas.select(filepath=in_scipy)


@contextmanager
def _blas_threads(threads: int) -> Iterator[None]:
    """SciPy's own BLAS gets one thread, since its idle threads spin on the cores that NumPy's need.

    With threads in both, a fit that calls them in turn, such as L-BFGS, is slower than with none.
    """
    _, blas, in_scipy = _pools()
    with blas.limit(limits=threads), in_scipy.limit(limits=1):
        yield


# Unlike OpenMP's limit, this one holds for every thread of the process.
blas_threads = Shared(_blas_threads)


@contextmanager
def native_threads(threads: int) -> Iterator[None]:
    with _pools()[0].limit(limits=threads), blas_threads(threads):
        yield


def joblib_threads(threads: int) -> parallel_config:
    """For fitting only: a forest that predicts in threads adds its trees up in a varying order."""
    return parallel_config(backend="threading", n_jobs=threads)
