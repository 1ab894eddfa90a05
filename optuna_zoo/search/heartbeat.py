"""Which process runs a trial, and whether that process still lives."""

import contextlib
import hashlib
import os
import re
import secrets
import socket
import threading
import time

import optuna
import psutil
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo.objectives import records
from optuna_zoo.search.listeners import Listener

# A trial's attributes: its process, as a digest of the host's name and an id, and its last sign of life.
OWNER, ALIVE_AT = "owner", "alive_at"
_BEAT = 60.0
_SILENCE = (
    600.0  # After this long without a beat, another host's trial is dead. Clocks may differ by minutes.
)
_SIGNING = 1.5  # A live owner signs its trial sooner than this.
_SEARCHES: set[str] = set()  # Those under way in this process.


def _host() -> str:
    """Containers may share a host name and not their process ids."""
    space = os.readlink("/proc/self/ns/pid") if os.path.exists("/proc/self/ns/pid") else ""
    return hashlib.sha256(f"{socket.gethostname()} {space}".encode()).hexdigest()[:8]


class Heartbeat(Listener):
    """Signs this search's trials and, from a thread, shows other hosts that they are alive."""

    def __init__(self, study: optuna.Study, storage: BaseStorage) -> None:
        self._study, self._storage = study, storage
        self._name = f"{_host()} {os.getpid()} {psutil.Process().create_time():.0f} {secrets.token_hex(4)}"
        self._trials: dict[int, optuna.Trial] = {}
        self._ended = threading.Event()
        _SEARCHES.add(self._name)
        threading.Thread(target=self._beat, daemon=True).start()

    def close(self, finished: bool) -> None:
        self._ended.set()
        _SEARCHES.discard(self._name)

    def on_begin(self, trial: optuna.Trial) -> None:
        trial.set_user_attr(OWNER, self._name)
        trial.set_user_attr(ALIVE_AT, round(time.time()))
        self._trials[trial.number] = trial

    def on_end(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self._trials.pop(trial.number, None)

    def _beat(self) -> None:
        while not self._ended.wait(_BEAT):
            for trial in list(self._trials.values()):
                with contextlib.suppress(Exception):  # It has ended, or the next beat may get through.
                    trial.set_user_attr(ALIVE_AT, round(time.time()))

    def settle_dead_trials(self) -> bool:
        """They are stored as failed and interrupted, so they do not count. Says whether there were any."""
        running = self._running()
        # A process can be killed between making a trial and signing it.
        if unsigned := {trial.number for trial in running if _unsigned(trial)}:
            time.sleep(_SIGNING)
            running = self._running()
        study_id = self._storage.get_study_id_from_name(self._study.study_name)
        dead = [t for t in running if (t.number in unsigned and _unsigned(t)) or _dead(t)]
        for trial in dead:
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
            with contextlib.suppress(UpdateFinishedTrialError):  # Another process was quicker.
                self._storage.set_trial_user_attr(trial_id, records.INTERRUPTED, True)
                self._storage.set_trial_user_attr(trial_id, records.FAILURE, "Its process died.")
                self._storage.set_trial_state_values(trial_id, TrialState.FAIL)
        return bool(dead)

    def _running(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING])


def is_foreign(trial: FrozenTrial) -> bool:
    """Whether a running trial belongs to a loop of the user's own, which we neither wait for nor count."""
    return _signature(trial) is None and not _unsigned(trial)


def _signature(trial: FrozenTrial) -> re.Match[str] | None:
    """A user may have an attribute of the same name."""
    return re.fullmatch(r"(\S+) (\d+) (\d+) \w+", str(trial.user_attrs.get(OWNER)))


def _unsigned(trial: FrozenTrial) -> bool:
    """It holds nothing but what we enqueue a trial with."""
    ours = {
        records.FAMILY,
        records.SETTING,
        records.UNTUNED,
        records.ENQUEUED,
        records.PLACED,
        records.OUTSIDE,
    }
    return not trial.params and trial.user_attrs.keys() <= ours


def _dead(trial: FrozenTrial) -> bool:
    if (signature := _signature(trial)) is None:
        return False
    host, pid, since = signature.groups()
    if host != _host():
        return bool(time.time() - trial.user_attrs.get(ALIVE_AT, time.time()) > _SILENCE)
    if int(pid) == os.getpid():
        return signature[0] not in _SEARCHES
    try:
        process = psutil.Process(int(pid))
        return bool(process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - int(since)) > 5)
    except psutil.NoSuchProcess:
        return True
