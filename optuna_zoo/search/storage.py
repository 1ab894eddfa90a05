"""Opening a storage, so that neither a cut-off line nor a passing error costs a study."""

import json
import mmap
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from optuna_zoo.report.passwords import without_secrets

Storage = str | os.PathLike[str] | BaseStorage | None
_STALE_LOCK = 4  # Seconds. A write holds the lock for milliseconds; a killed process, for ever.
_PAUSES = (0.05, 0.3, 1.0)  # Before each further try.
_JOURNAL_START = b'{"op_code"'


def open_storage(storage: Storage) -> BaseStorage:
    """Memory for None, a database for a URL, a journal file for a path."""
    if storage is None:
        return InMemoryStorage()
    if isinstance(storage, BaseStorage):
        return optuna.storages.get_storage(storage)
    if isinstance(storage, str) and "://" in storage:
        return _open_database(storage)
    if not isinstance(storage, str | os.PathLike):
        raise TypeError(
            f"storage must be a path, a database URL or an Optuna storage, not a {type(storage).__name__}."
        )
    path = Path(storage).expanduser().absolute()
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(len(_JOURNAL_START))
        if not _JOURNAL_START.startswith(start):
            hint = f"Pass 'sqlite:///{path}'." if start.startswith(b"SQLite") else "Choose another path."
            raise ValueError(f"{path} exists and is not an Optuna journal. {hint}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return JournalStorage(JournalFileBackend(str(path), _MendingLock(path)))


class _MendingLock(JournalFileOpenLock):
    """Whoever writes next first ends or drops a line that was cut off. Else it would spoil the whole file."""

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), _STALE_LOCK)
        self._path = path

    def acquire(self) -> bool:
        acquired = super().acquire()
        if self._path.is_file() and self._path.stat().st_size:
            with self._path.open("r+b") as file:
                with mmap.mmap(file.fileno(), 0) as lines:
                    start = lines.rfind(b"\n") + 1
                    last = lines[start:]
                if last and _is_whole(last):
                    file.seek(0, os.SEEK_END)
                    file.write(b"\n")
                elif last:
                    file.truncate(start)
        return acquired


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


def _open_database(url: str) -> BaseStorage:
    """Processes that start together race to create the tables, so this too is tried again."""
    try:
        return cast(BaseStorage, retried(optuna.storages.get_storage, url))
    except Exception as error:
        shown = without_secrets(f"{type(error).__name__}: {error}", url)
        kind = ImportError if isinstance(error, ImportError) else ValueError
    raise kind(f"The storage could not be opened. {shown}")  # Outside the handler, so as to carry no cause.


def retried(call: Callable[..., object], *args: object, **options: object) -> object:
    for pause in _PAUSES:
        try:
            return call(*args, **options)
        except Exception as error:
            of_a_connection = any(
                cls.__name__ in ("DBAPIError", "RedisError", "RpcError") for cls in type(error).__mro__
            )
            if not (of_a_connection or isinstance(error, OSError | StorageInternalError)):
                raise
        time.sleep(pause)
    return call(*args, **options)


class _Retrying:
    def __init__(self, storage: BaseStorage) -> None:
        self._storage = storage

    def __getattr__(self, name: str) -> Any:
        method = getattr(vars(self).get("_storage"), name)
        return lambda *args, **options: retried(method, *args, **options)


def retrying(storage: BaseStorage) -> BaseStorage:
    """`storage`, with each call tried again after an error of the connection or the disk."""
    return cast(BaseStorage, _Retrying(storage))
