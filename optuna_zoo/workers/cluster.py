"""Jobs on a Dask cluster."""

import contextlib
import secrets
import threading
import time
import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any

import sklearn

from optuna_zoo.workers.jobs import Job, Limit, OutOfTime, Report, WorkerDied, run_here
from optuna_zoo.workers.parcel import Codec, Parcel, unwrap
from optuna_zoo.workers.pool import Pool

_POLL = 0.02
# On a Dask worker: the depots that have started processes there.
_WITH_POOLS: weakref.WeakSet["_Depot"] = weakref.WeakSet()


class _Depot:
    """The parcel on one Dask worker, opened once. Dask frees it, and so its processes, with the client."""

    def __init__(self, name: str, parcel: Parcel, libraries: Sequence[str]) -> None:
        self.name, self._parcel, self._libraries, self._lock = name, parcel, libraries, threading.Lock()
        self._opened: tuple[Any, dict[str, Any], Codec] | None = None
        self.pool: Pool | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return _Depot, (self.name, self._parcel, self._libraries)

    def __sizeof__(self) -> int:
        return len(self._parcel.pickled) + sum(map(len, self._parcel.buffers))

    def run(self, message: bytes, apart: bool, queues: Any) -> bytes:
        with self._lock:
            try:
                context, config, codec = self._opened = self._opened or self._parcel.open()
            except TypeError:
                return Codec([]).outcome(self._parcel.open)
            if apart and self.pool is None:
                self.pool = Pool(self._parcel, codec, self._libraries, threads=1)
                weakref.finalize(self, self.pool.close)
                _WITH_POOLS.add(self)

        def ask(step: int, value: float) -> bool:
            queues[0].put([step, value])
            return bool(queues[1].get(timeout=60))

        job, seconds, left = codec.loads(message)
        limit, report = Limit(seconds, time.monotonic() + left), ask if queues else None
        if apart and self.pool is not None:
            return codec.outcome(partial(self.pool.run, job, limit, report))
        with sklearn.config_context(**config):
            return codec.outcome(partial(run_here, job, context, limit, report))


def _on_pools(name: str, method: str) -> None:
    for depot in list(_WITH_POOLS):
        if depot.name == name:
            getattr(depot.pool, method)()


class Cluster:
    """Runs jobs on the workers of a Dask client.

    Args:
        apart: Run each job in a child process of its Dask worker, since Dask cannot stop a thread.
    """

    def __init__(self, client: Any, context: object, libraries: Sequence[str], apart: bool) -> None:
        parcel, self._codec = Parcel.pack(context, same_host=False)
        parcel = Parcel(parcel.pickled, [bytearray(buffer.raw()) for buffer in parcel.buffers])
        self._client, self._apart, self._name = client, apart, f"optuna_zoo-{secrets.token_hex(8)}"
        # As a task, not scattered: the scheduler can then make it again if every copy is lost.
        self._depot = client.submit(partial(_Depot, self._name, parcel, libraries), key=self._name)
        self._cancelled = threading.Event()
        self._counted = (-1.0, 1)

    @property
    def slots(self) -> int:
        if time.monotonic() > self._counted[0] + 1:
            self._counted = time.monotonic(), max(1, sum(self._client.nthreads().values()))
        return self._counted[1]

    def run(self, job: Job, limit: Limit, report: Report | None) -> Any:
        import distributed

        cancelled = self._cancelled
        queues = report and [distributed.Queue(client=self._client) for _ in range(2)]
        message = self._codec.dumps((job, limit.seconds, limit.deadline - time.monotonic()))
        future = self._client.submit(_Depot.run, self._depot, message, self._apart, queues, pure=False)
        try:
            while not future.done():
                if cancelled.wait(_POLL) or time.monotonic() > limit.deadline + 0.2:
                    raise OutOfTime
                if report and queues and queues[0].qsize():
                    queues[1].put(report(*queues[0].get()))
            return unwrap(*self._codec.loads(future.result()))
        except distributed.KilledWorker:
            raise WorkerDied("The Dask worker died each time that it ran this trial.") from None
        finally:
            future.cancel()
            for queue in queues or ():
                queue.close()

    def cancel(self) -> None:
        cancelled, self._cancelled = self._cancelled, threading.Event()
        cancelled.set()
        self._tell_pools("cancel")

    def close(self) -> None:
        self._cancelled.set()
        self._tell_pools("close")
        self._depot.release()

    def _tell_pools(self, method: str) -> None:
        if self._apart:
            with contextlib.suppress(OSError):
                self._client.run(_on_pools, self._name, method, on_error="ignore")
