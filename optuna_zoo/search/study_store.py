"""Where a problem's study lives, and how the same call finds it again."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import cast

import optuna
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial

from optuna_zoo._migration import FORMAT, studies
from optuna_zoo._quiet import no_optuna_logs, no_warnings
from optuna_zoo._types import Params
from optuna_zoo.evaluation import Fidelity
from optuna_zoo.objectives import records
from optuna_zoo.objectives.overrides import Overrides
from optuna_zoo.problem.digest import digest
from optuna_zoo.problem.fingerprint import SPACE, fingerprint
from optuna_zoo.problem.problem import Problem
from optuna_zoo.search.storage import Storage, open_storage, retried, retrying

_KEY = "optuna_zoo"
_MAKING = 5.0  # The longest that another process takes to set up a study that it has just made.
_POLL = 0.1


@dataclass(frozen=True)
class Record:
    """What every trial of a study is scored with, whichever process runs it.

    Attributes:
        train_rows: For a slow model among several, a bound on its own training rows.
        first_trials: For each space that the study has had, the first trial that counts under it.
        default_folds: The number of default folds, if it is not the usual one.
        is_old: It has an earlier format, whose scores may mean something else.
    """

    seed: int
    n_splits: int | None
    max_rows: int | None
    train_rows: list[tuple[str, int]]
    first_trials: dict[str, int]
    default_folds: int | None = None
    is_old: bool = False

    @classmethod
    def of(cls, seed: int, fidelities: Mapping[str, Fidelity], default_folds: int | None) -> "Record":
        lead = next(iter(fidelities.values()))
        most = lead.validation_rows
        slow = [(label, int(each.rows)) for label, each in fidelities.items() if each.rows < most]
        max_rows = int(most) if most < math.inf else None
        return cls(seed, None if default_folds else lead.folds, max_rows, slow, {}, default_folds)

    def fidelity(self, label: str, whole: Fidelity) -> Fidelity:
        most = self.max_rows or math.inf
        return Fidelity(min(whole.rows, dict(self.train_rows).get(label, most)), self.n_splits, None, most)


class StudyStore:
    """`seed` is the one that the user gave, if any.

    Attributes:
        storage: It tries each call again after a passing error. `plain_storage` is for the user.
        is_shared: Other processes can see the study, now or later.
    """

    def __init__(
        self, problem: Problem, overrides: Overrides, storage: Storage, name: str | None, seed: int | None
    ) -> None:
        self._parts, self._goals = fingerprint(problem, overrides.steps), problem.task.goals
        self._problem = {part: value for part, value in self._parts.items() if part != SPACE}
        models = problem.models.name[:60]
        self.is_seeded = seed is not None
        self._key = self._plain_key = name or f"{models}-{digest((self._problem, seed))[:10]}"
        # Trials that were never held to today's constraints must not win, so those are part of the problem.
        self._constraints = digest(overrides.constraining) if overrides.constraining else None
        if self._constraints and not name:
            self._key = f"{models}-{digest((self._problem, self._constraints, seed))[:10]}"
        self.name = self._key
        self._old_name = name or f"{models}-{digest((self._parts, seed))[:10]}"
        self.plain_storage, self.is_shared = open_storage(storage), storage is not None
        self.storage = retrying(self.plain_storage) if self.is_shared else self.plain_storage

    def load(self) -> optuna.Study:
        return optuna.load_study(study_name=self.name, storage=self.storage)

    def for_the_user(self, study: optuna.Study) -> optuna.Study:
        """`study` as a plain one on the plain storage."""
        parts = self.plain_storage, study.sampler, study.pruner
        return cast(optuna.Study, retried(optuna.Study, self.name, *parts))

    def find(self) -> Record | None:
        """Refuses a study of another problem."""
        stored = {each.study_name: each.user_attrs.get(_KEY) for each in self.storage.get_all_studies()}
        formats = {
            name: own["format"]
            for name, own in stored.items()
            if isinstance(own, dict) and self._is_ours(own)
        }
        ours = sorted(
            formats, key=lambda name: -formats[name]
        )  # A study goes before the one that it replaced.
        self.name = next((name for name in (*ours, self.name, self._old_name) if name in stored), self.name)
        if self.name not in stored:
            return None
        if not isinstance(record := stored[self.name], dict):
            study = self.load()
            used = any(trial.state.is_finished() for trial in study.get_trials(deepcopy=False))
            if used or [d.name.lower() for d in study.directions] != self._goals.directions:
                raise ValueError(
                    f"The study {self.name!r} was not made by optuna_zoo. Choose another study_name."
                )
            return None
        if record["format"] > FORMAT:
            raise ValueError(
                f"The study {self.name!r} was stored by a later optuna_zoo. Upgrade to resume it."
            )
        theirs = studies.comparable(record, self._parts)
        parts = dict.fromkeys([*self._problem, *theirs])
        changed = [p for p in parts if p != SPACE and theirs.get(p) != self._problem.get(p)]
        if record.get("constraints", self._constraints) != self._constraints:
            changed.append("set of constraints")
        if changed:
            raise ValueError(
                f"The study {self.name!r} was run with another {' and another '.join(changed)}, so its "
                "scores cannot be compared with new ones. Choose another study_name, or leave it out."
            )
        sizes = record["n_splits"], record["max_rows"], [tuple(pair) for pair in record["train_rows"]]
        first_trials = record.get("first_trials", {theirs[SPACE]: 0})
        return Record(
            record["seed"], *sizes, first_trials, record.get("default_folds"), record["format"] < FORMAT
        )

    def _is_ours(self, record: Params) -> bool:
        """A record that says nothing of constraints has a key that was made without them."""
        return record.get("key") == (self._key if "constraints" in record else self._plain_key)

    def leave_old_study(self) -> None:
        """The study to be made goes beside the one that was found."""
        taken = optuna.get_all_study_names(self.storage)
        names = (self._key if n == 1 else f"{self._key} #{n}" for n in range(1, len(taken) + 2))
        self.name = self._old_name = next(name for name in names if name not in taken)

    def create(self, record: Record, enqueue: Callable[[optuna.Study], None]) -> Record:
        """Of several processes, the one that makes the study sets the record; the others get that one."""
        contested = False
        try:
            study = optuna.create_study(
                storage=self.storage, study_name=self.name, directions=self._goals.directions
            )
        except optuna.exceptions.DuplicatedStudyError:
            for _ in range(int(_MAKING / _POLL)):
                time.sleep(_POLL)
                if theirs := self.find():
                    return theirs
            study, contested = self.load(), True  # It is an empty study of the user's, or its maker died.
        enqueue(study)
        with no_warnings():
            study.set_metric_names(self._goals.names)
        self._write(study, replace(record, first_trials={self._parts[SPACE]: 0}))
        if contested:
            time.sleep(5 * _POLL)  # The last to write wins.
        return self.find() or record

    def first_trial(self, record: Record, n_trials: float) -> int:
        """The first trial that counts. Under a new space, a study that is full gets `n_trials` more."""
        space = self._parts[SPACE]
        if space not in record.first_trials or record.is_old:
            study = self.load()
            trials = study.get_trials(deepcopy=False)
            first = len(trials) if sum(map(records.counts, trials)) >= n_trials else 0
            record = replace(record, first_trials={space: first} | record.first_trials)
            self._write(study, record)
        return record.first_trials[space]

    def _write(self, study: optuna.Study, record: Record) -> None:
        fields = {name: value for name, value in vars(record).items() if name != "is_old"}
        fields["constraints"] = self._constraints
        study.set_user_attr(_KEY, {"format": FORMAT, "key": self._key, **fields, "fingerprint": self._parts})


@dataclass(frozen=True)
class Snapshot:
    """A study as it stood, which needs no storage."""

    name: str
    directions: list[optuna.study.StudyDirection]
    metric_names: list[str] | None
    user_attrs: Params
    trials: list[FrozenTrial]

    @classmethod
    def of(cls, study: optuna.Study) -> "Snapshot":
        trials = list(study.get_trials(deepcopy=False))
        return cls(study.study_name, study.directions, study.metric_names, study.user_attrs, trials)

    def store(self, storage: BaseStorage) -> optuna.Study:
        with no_optuna_logs(), no_warnings():
            study = optuna.create_study(storage=storage, study_name=self.name, directions=self.directions)
            for key, value in self.user_attrs.items():
                study.set_user_attr(key, value)
            if self.metric_names:
                study.set_metric_names(self.metric_names)
            study_id = storage.get_study_id_from_name(self.name)
            for trial in self.trials:  # `add_trials` refuses one that was enqueued outside its range.
                storage.create_new_trial(study_id, trial)
        return study
