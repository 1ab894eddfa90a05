"""Trials that go wrong, Ctrl-C, and a killed search."""

import os
import signal
import threading
import time
from pathlib import Path

import optuna
import psutil
import pytest
from faults import Faulty, fits, living, start, until
from optuna.storages.journal import JournalFileBackend
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table("regression")
needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs the signals of POSIX")


def stored(path="s.log"):
    storage = optuna.storages.JournalStorage(JournalFileBackend(path))
    return optuna.load_study(study_name=None, storage=storage)


@pytest.mark.parametrize("n_jobs", [1, 2])
@needs_signals
def test_each_fault_costs_its_own_trial_and_leaves_its_reason(n_jobs):
    reasons = {
        "raise": "Odd: this and that",
        "hang": "trial_timeout=1.5",
        "segfault": "SIGSEGV",
        "memory": "memory",
        "exit": "code 3",
    }
    before = psutil.Process().children(recursive=True)
    space = {"fault": [*reasons, "fine"], "shift": 0.0}
    search = tune(Faulty(), X, y, space=space, n_trials=7, trial_timeout=1.5, n_jobs=n_jobs)
    trials = {trial.params["fault"]: trial for trial in search.study_.trials[1:]}
    for fault, reason in reasons.items():
        assert trials[fault].state.name == "FAIL" and reason in trials[fault].user_attrs["failure"]
    assert search.best_params_["fault"] == "fine" and search.predict(X)[0] == pytest.approx(y.mean())
    assert psutil.Process().children(recursive=True) == before


def test_trial_timeout_does_not_count_the_start_of_a_worker():
    search = tune(Faulty(), X, y, space={"shift": oz.Float(0, 1)}, trial_timeout=0.5, cv=2)
    assert search.cv_results_["state"] == ["COMPLETE"] * 4


def test_when_every_trial_times_out_the_error_says_what_to_raise():
    with pytest.raises(TimeoutError, match="Raise trial_timeout"):
        tune(Faulty("hang"), X, y, space={"shift": [1.0, 2.0]}, n_trials=2, trial_timeout=0.2)


@needs_signals
def test_a_final_fit_that_runs_out_of_memory_is_made_on_fewer_rows():
    X, y = numeric_table("regression", rows=1000)
    search = tune(Faulty("memory", from_rows=1000), X, y, space={"shift": [1.0]}, n_trials=1)
    assert search.best_model_.rows_ == len(search.final_rows_) == 500
    assert "SIGKILL" in str(search)


def test_the_search_outlives_the_process_that_starts_workers():
    def kill_all(study, trial):
        if trial.number == 1:
            for child in living(set(psutil.Process().children(recursive=True)) - before):
                child.kill()
            time.sleep(0.3)

    before = set(psutil.Process().children(recursive=True))
    search = tune(Faulty(), X, y, space={"shift": oz.Float(0, 1)}, callbacks=[kill_all])
    assert search.cv_results_["state"] == ["COMPLETE"] * 4


HANGS_AT_TRIAL_3 = """
    class Hanging(oz.Objective):
        def suggest(self, trial):
            return super().suggest(trial) | {"fault": "hang" if trial.number == 3 else "none"}

    objective = Hanging(Faulty(log="fits.log"), X, y, space={"shift": oz.Float(0, 1)}, cv=2)
    search = tune(objective, n_trials=6, storage="s.log", random_state=None)
    print(search, search.predict(X).shape)
"""


def hanging_search():
    process = start(HANGS_AT_TRIAL_3)
    until(lambda: any(fit["fault"] == "hang" for fit in fits()))
    return process, psutil.Process(process.pid).children(recursive=True)


@needs_signals
def test_ctrl_c_returns_the_best_model_and_leaves_no_process():
    process, children = hanging_search()
    os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (0, "")
    assert "Ctrl-C" in out and "(200,)" in out
    assert children and not living(children)
    assert [trial.state.name for trial in stored().trials][1:] == ["COMPLETE", "COMPLETE", "FAIL"]


@needs_signals
def test_a_second_ctrl_c_raises():
    process = start("""
        model = Faulty("hang", from_rows=200, seconds=0.05, log="fits.log")
        tune(model, X, y, space={"shift": oz.Float(0, 1)}, n_trials=10_000, cv=2)
    """)
    until(lambda: len(fits()) > 5)
    os.killpg(process.pid, signal.SIGINT)
    until(lambda: fits()[-1]["fault"] == "hang")
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
    assert children and not living(children)


@needs_signals
def test_a_first_ctrl_c_in_the_final_fit_still_returns_a_model():
    process = start("""
        X, y = numeric_table("regression", rows=20_000)
        model = Faulty(rows_a_second=1000, log="fits.log")
        cv = [(np.arange(500), np.arange(500, 600))]
        print(tune(model, X, y, space={"shift": [1.0]}, n_trials=1, cv=cv))
    """)
    until(fits)
    time.sleep(2)
    os.killpg(process.pid, signal.SIGINT)
    assert "Ctrl-C stopped a larger fit" in " ".join(process.communicate(timeout=60)[0].split())


def test_after_kill_9_workers_exit_and_the_same_call_resumes():
    process, children = hanging_search()
    before = stored().trials
    process.kill()
    process.communicate(timeout=60)
    until(lambda: not living(children))
    Path("s.log.lock").touch()  # As if it had died in the middle of a write.

    assert start(HANGS_AT_TRIAL_3).wait(90) == 0
    after = stored().trials
    assert after[:3] == before[:3] and before[3].state.name == "RUNNING"
    assert [trial.state.name for trial in after[3:]] == ["FAIL", "COMPLETE", "COMPLETE", "COMPLETE"]
    shifts = [trial.params["shift"] for trial in after if trial.state.name == "COMPLETE"]
    assert len(set(shifts)) == len(shifts)


def test_a_live_process_keeps_its_trial():
    process, _ = hanging_search()
    try:
        assert start(HANGS_AT_TRIAL_3).wait(90) == 0
        assert [trial.state.name for trial in stored().trials[3:]] == ["RUNNING", "COMPLETE", "COMPLETE"]
    finally:
        process.kill()
        process.communicate()


def test_another_hosts_trial_is_settled_only_after_a_long_silence():
    study = tune("ridge", X, y, storage="s.log").study_
    for age in (30, 3600):
        trial = study.ask()
        trial.set_user_attr("owner", "elsewhere 1 1 a")
        trial.set_user_attr("alive_at", time.time() - age)
    study.ask()  # Killed before it could sign.
    states = [t.state.name for t in tune("ridge", X, y, storage="s.log").study_.trials[4:]]
    assert states == ["RUNNING", "FAIL", "FAIL"]


def test_cells_that_an_error_quotes_are_not_stored():
    def scorer(estimator, X, y):
        if estimator.model_.alpha != 1:
            raise ValueError(f"'alpha' met {X['town'].iloc[0]!r} in {X[['size [m²]']].to_numpy()[:5]}")
        return 0.0

    with pytest.raises(ValueError, match="met"):
        tune("ridge", *messy_table("regression"), scoring=scorer, storage="s.log")
    assert stored().trials[1].user_attrs["failure"] == "ValueError: 'alpha' met '…' in […]"


def test_what_cannot_be_sent_runs_here_unless_a_time_limit_needs_a_worker():
    lock = threading.Lock()
    options = {"space": {"shift": [1.0, 2.0]}, "scoring": lambda model, X, y: lock.locked() + 1.0}
    assert "cannot be sent" in " ".join(str(tune(Faulty(), X, y, **options)).split())
    with pytest.raises(TypeError, match="cannot be sent to a worker"):
        tune(Faulty(), X, y, timeout=20, **options)


def test_ctrl_c_keeps_results_that_wait_for_their_turn():
    calls = iter(range(99))

    def scorer(estimator, X, y):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return estimator.score(X, y)

    search = tune("svm", X, y, scoring=scorer, cv=2, n_trials=40, n_jobs=2)
    assert search.cv_results_["state"] == ["COMPLETE", "FAIL"]


def test_a_model_that_cannot_be_pickled_once_fitted_is_fitted_here():
    class Locked(Faulty):
        def fit(self, X, y):
            self.lock_ = threading.Lock()
            return super().fit(X, y)

    assert not tune(Locked(), X, y, space={"shift": [1.0]}, n_trials=1).best_model_.lock_.locked()


def test_trials_of_a_process_that_dies_meanwhile_are_made_up():
    def abandon_one(study, trial):
        if trial.number == 0:
            study.ask().set_user_attr("owner", trial.user_attrs["owner"] + "0")

    search = tune("ridge", X, y, storage="s.log", callbacks=[abandon_one])
    assert sorted(search.cv_results_["state"]) == ["COMPLETE"] * 4 + ["FAIL"]
