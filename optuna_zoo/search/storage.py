"""Where a study lives, and how the same call finds it again."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from optuna_zoo._quiet import no_optuna_logs, no_warnings
from optuna_zoo.data.splits import Size
from optuna_zoo.objectives import Objective
from optuna_zoo.report.dashboard import command_for
from optuna_zoo.search.fingerprint import digest, fingerprint

FORMAT = 1
_KEY = "optuna_zoo"
_STALE_LOCK = 4  # Seconds. A write holds the lock for milliseconds; a killed process, for ever.
_MAKING = 5.0  # The longest that another process takes to set up a study that it has just made.


def open_storage(storage: Any) -> BaseStorage:
    """Memory for None, a database for a URL, a journal file for a path."""
    if storage is None:
        return InMemoryStorage()
    if isinstance(storage, BaseStorage):
        return storage
    if isinstance(storage, str) and "://" in storage:
        return _open_database(storage)
    if not isinstance(storage, str | os.PathLike):
        raise TypeError(f"storage must be a path, a database URL or an Optuna storage, not {storage!r}.")
    path = Path(storage).expanduser().absolute()
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(16)
        if start and not start.startswith(b'{"op_code"'):
            hint = f"Pass 'sqlite:///{path}'." if start.startswith(b"SQLite") else "Choose another path."
            raise ValueError(f"{path} exists and is not an Optuna journal. {hint}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path), _STALE_LOCK)))


def _open_database(url: str) -> BaseStorage:
    from sqlalchemy.exc import DBAPIError

    for _ in range(5):
        try:
            return optuna.storages.get_storage(url)
        except DBAPIError as error:  # Processes that start together race to create the tables.
            if "already exists" not in str(error) and "UNIQUE" not in str(error):
                raise
            time.sleep(0.3)
    return optuna.storages.get_storage(url)


@dataclass(frozen=True)
class Record:
    """What every trial of a study is scored with, whichever process runs it."""

    seed: int
    size: Size


class Shelf:
    """The place of one problem's study. `seed` is the one that the user gave, if any."""

    def __init__(self, objective: Objective, storage: Any, name: str | None, seed: int | None) -> None:
        self._parts, self._goals = fingerprint(objective), objective.exam.goals
        self.name = name or f"{objective.lineup.name[:60]}-{digest((self._parts, seed))[:10]}"
        self.storage, self.is_shared = open_storage(storage), storage is not None
        self.command = command_for(storage)

    def find(self) -> Record | None:
        """Refuses a study of another problem."""
        try:
            study = optuna.load_study(study_name=self.name, storage=self.storage)
        except KeyError:
            return None
        used = any(trial.state.is_finished() for trial in study.get_trials(deepcopy=False))
        if (stored := study.user_attrs.get(_KEY)) is None:
            if used or [d.name.lower() for d in study.directions] != self._goals.directions:
                raise ValueError(
                    f"The study {self.name!r} was not made by optuna_zoo. Choose another study_name."
                )
            return None
        if stored["format"] > FORMAT:
            raise ValueError(
                f"The study {self.name!r} was stored by a later optuna_zoo. Upgrade to resume it."
            )
        if changed := [
            part for part, value in self._parts.items() if stored["fingerprint"].get(part) != value
        ]:
            raise ValueError(
                f"The study {self.name!r} was run with another {' and another '.join(changed)}, so its "
                "scores cannot be compared with new ones. Choose another study_name, or leave it out."
            )
        train_rows = tuple((label, rows) for label, rows in stored["train_rows"])
        return Record(stored["seed"], Size(stored["n_splits"], stored["max_rows"], train_rows))

    def create(self, seed: int, size: Size, enqueue: Callable[[optuna.Study], None]) -> Record:
        """Of several processes, the one that makes the study sets the record; the others get that one."""
        contested = False
        try:
            study = optuna.create_study(
                storage=self.storage, study_name=self.name, directions=self._goals.directions
            )
        except optuna.exceptions.DuplicatedStudyError:
            for _ in range(int(_MAKING / 0.1)):
                time.sleep(0.1)
                if record := self.find():
                    return record
            # It is an empty study of the user's, or its maker died.
            study, contested = optuna.load_study(study_name=self.name, storage=self.storage), True
        enqueue(study)
        with no_warnings():
            study.set_metric_names(self._goals.names)
        study.set_user_attr(
            _KEY, {"format": FORMAT, "seed": seed, **size._asdict(), "fingerprint": self._parts}
        )
        if contested:
            time.sleep(0.5)  # The last to write wins.
        record = self.find()
        assert record is not None
        return record


def copy_study(study: optuna.Study, storage: BaseStorage) -> optuna.Study:
    """Copy a study object; `optuna.copy_study` needs its storage, which a study keeps private."""
    with no_optuna_logs(), no_warnings():
        copy = optuna.create_study(storage=storage, study_name=study.study_name, directions=study.directions)
        for key, value in study.user_attrs.items():
            copy.set_user_attr(key, value)
        if study.metric_names:
            copy.set_metric_names(study.metric_names)
        copy.add_trials(study.get_trials())
    return copy
