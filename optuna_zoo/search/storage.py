"""Where a study lives, and how the same call finds it again."""

import os
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from optuna_zoo._quiet import no_optuna_logs, no_warnings
from optuna_zoo.objectives import Objective
from optuna_zoo.search.fingerprint import digest, fingerprint

FORMAT = 1
_KEY = "optuna_zoo"


def open_storage(storage: Any) -> BaseStorage:
    """Memory for None, a database for a URL, a journal file for a path."""
    if storage is None:
        return InMemoryStorage()
    if isinstance(storage, BaseStorage):
        return storage
    if isinstance(storage, str) and "://" in storage:
        return optuna.storages.get_storage(storage)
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
    return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))


def open_study(
    objective: Objective, storage: Any, name: str | None, seed: int, seed_was_given: bool
) -> tuple[optuna.Study, dict[str, Any]]:
    """The study and its record: the seed and the number of folds that its trials were scored with."""
    parts = fingerprint(objective)
    name = name or f"{objective.problem.request.family.name}-{digest((parts, seed_was_given and seed))[:10]}"
    study = optuna.create_study(
        storage=open_storage(storage), study_name=name, direction="maximize", load_if_exists=True
    )
    record = study.user_attrs.get(_KEY)
    if record is None:
        used = any(trial.state.is_finished() for trial in study.get_trials(deepcopy=False))
        if used or study.directions != [optuna.study.StudyDirection.MAXIMIZE]:
            raise ValueError(f"The study {name!r} was not made by optuna_zoo. Choose another study_name.")
        record = {"format": FORMAT, "seed": seed, "fingerprint": parts, "n_splits": None}
        store_record(study, record)
        with no_warnings():
            study.set_metric_names([objective.problem.scoring.name])
    elif record["format"] > FORMAT:
        raise ValueError(f"The study {name!r} was stored by a later optuna_zoo. Upgrade to resume it.")
    elif changed := [part for part, value in parts.items() if record["fingerprint"].get(part) != value]:
        raise ValueError(
            f"The study {name!r} was run with another {' and another '.join(changed)}, so its scores cannot "
            "be compared with new ones. Choose another study_name, or leave it out."
        )
    return study, record


def store_record(study: optuna.Study, record: dict[str, Any]) -> None:
    study.set_user_attr(_KEY, record)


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
