"""Nothing that goes wrong around a study costs its trials, mixes it with another, or shows a password."""

import os
import pickle
import time
import traceback
from pathlib import Path

import numpy as np
import optuna
import pytest
from faults import Faulty
from optuna.storages import InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from tables import numeric_table
from tables import tune as tune_quietly

import optuna_zoo as oz
from optuna_zoo.report import dashboard
from optuna_zoo.search import listeners

X, y = numeric_table("regression")


def tune(model="ridge", **options):
    return tune_quietly(model, X, y, **{"cv": 2, "storage": "s.log"} | options)


def complete(search):
    return search.cv_results_["state"].count("COMPLETE")


@pytest.mark.parametrize("lost", [1, 10])
def test_a_cut_line_costs_that_line_only(lost):
    before = tune().study_.trials
    tune("lasso")
    os.truncate("s.log", os.path.getsize("s.log") - lost)
    assert tune(n_trials=6).study_.trials[:4] == before
    summaries = optuna.get_all_study_summaries(JournalStorage(JournalFileBackend("s.log")))
    assert [study.n_trials for study in summaries] == [6, 4]


def test_a_line_that_another_process_cuts_during_the_search_costs_nothing():
    def cut(study, trial):
        with open("s.log", "ab") as file:
            file.write(b'{"op_code":8,"wor')

    assert complete(tune(callbacks=[cut])) == complete(tune()) == 4


def test_a_journal_of_half_a_line_is_an_empty_one():
    Path("s.log").write_text('{"op_c')
    assert complete(tune()) == 4


@pytest.mark.parametrize(
    "method",
    [
        "create_new_study",
        "set_study_user_attr",
        "create_new_trial",
        "set_trial_param",
        "set_trial_user_attr",
        "set_trial_state_values",
        "get_all_trials",
        "get_trial",
    ],
)
def test_a_passing_storage_error_costs_no_trial(method):
    calls = []

    def flaky(self, *args, **options):
        calls.append(1)
        if len(calls) in (1, 5):
            raise ConnectionResetError
        return getattr(InMemoryStorage, method)(self, *args, **options)

    search = tune(storage=type("Flaky", (InMemoryStorage,), {method: flaky})(), n_trials=6)
    assert complete(search) == len(search.cv_results_["state"]) == 6


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_finished_trial_is_stored_while_an_earlier_one_runs():
    class Waiting(Faulty):
        def fit(self, X, y):
            end = time.monotonic() + 30
            while self.shift == 1 and not os.path.exists("stored") and time.monotonic() < end:
                time.sleep(0.05)
            return super().fit(X, y)

    order = []
    note = [lambda study, trial: order.append(trial.number) or Path("stored").touch()]
    tune(Waiting(), space={"shift": [1.0, 2.0]}, n_trials=2, n_jobs=2, callbacks=note)
    assert order == [1, 0]


@pytest.mark.parametrize(("storage", "file"), [("s.log", "s.log"), ("sqlite:///s.db", "s.db")])
def test_a_fitted_search_outlives_its_file(storage, file):
    search = tune("svm", storage=storage)
    text = str(search)
    os.remove(file)
    assert str(search) == str(pickle.loads(pickle.dumps(search))) == text
    search.save_study("again.log")
    assert os.listdir() == ["again.log"]


@pytest.mark.parametrize(
    "attributes", [{"owner": "pricing"}, {"owner": 7}, {"family": "mine", "setting": 3}, {"note": "x"}]
)
def test_a_callers_open_trials_and_attributes_do_no_harm(attributes):
    study = tune(n_trials=2).study_
    trials = [study.ask(), study.ask()]
    for trial in trials:
        trial.suggest_float("their_own", 0, 1)
        for name, value in attributes.items():
            trial.set_user_attr(name, value)
    study.tell(trials[1], 1e9)
    search = tune(n_trials=7)
    assert search.study_.trials[2].state.name == "RUNNING" and complete(search) == 7
    assert search.cv_results_["mean_test_score"][search.best_index_] == search.best_score_ < 0


class Prices:
    def __init__(self, error):
        self.error = error


PRICE = 1


def by_a_global(model, X, y):
    return -PRICE * np.abs(model.predict(X) - y).mean()


@pytest.mark.parametrize(
    ("holder", "read"),
    [(lambda p: {"a": p}, lambda held: held["a"]), (lambda p: [p], sum), (Prices, lambda held: held.error)],
)
def test_scorers_that_close_over_other_values_do_not_share_a_study(holder, read):
    def cost(held):
        return lambda model, X, y: read(held) * by_a_global(model, X, y)

    cheap, dear, again = (tune(scoring=cost(holder(price)), n_trials=1) for price in (1, 100, 1))
    assert dear.best_score_ == pytest.approx(100 * cheap.best_score_)
    assert again.study_.study_name == cheap.study_.study_name


def test_nor_do_scorers_that_read_another_global(monkeypatch):
    cheap = tune(scoring=by_a_global, n_trials=1)
    monkeypatch.setitem(globals(), "PRICE", 100)
    assert tune(scoring=by_a_global, n_trials=1).best_score_ == pytest.approx(100 * cheap.best_score_)


@pytest.mark.parametrize(
    "rest",
    [
        "me:SECRET@localhost/db",
        "me@corp:SECRET@localhost/db",
        "me:a@SECRET/b@localhost/db",
        "localhost/db?password=SECRET",
        "me:SECRET@localhost:port/db",
    ],
)
def test_a_password_is_never_shown(rest):
    url = f"nosuchdatabase://{rest}"
    search = oz.ZooSearchCV("ridge", storage=url)
    with pytest.raises(ValueError, match="could not be opened") as caught:
        search.fit(X, y)
    shown = [repr(each) + each._repr_html_() for each in (search, make_pipeline(search), clone(search))]
    shown += [
        repr(search.get_params()),
        dashboard.command_for(url),
        *traceback.format_exception(caught.value),
    ]
    assert "SECRET" not in " ".join(shown)
    assert clone(search).storage == url


def test_a_long_temporary_folder_serves(tmp_path, monkeypatch):
    (folder := tmp_path / ("x" * 120)).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    assert complete(tune(trial_timeout=60, n_trials=2)) == 2


def test_a_listener_of_ours_that_fails_does_not_end_the_search(monkeypatch, caplog):
    def broken(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr(listeners.ProgressBar, "on_tick", broken)
    monkeypatch.setattr(dashboard, "publish", broken)
    assert complete(tune(verbose=1)) == 4
    assert "ProgressBar" in caplog.text and "DashboardNote" in caplog.text
    with pytest.raises(BrokenPipeError):
        tune(callbacks=[broken], n_trials=5)
