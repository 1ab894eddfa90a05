import json
import os
import pickle
import subprocess
import sys
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import numpy as np
import optuna
import optuna_dashboard
import pytest
from optuna.storages.journal import JournalFileBackend
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.svm import SVC
from tables import numeric_table, tune

X, y = numeric_table()


def opened(storage):
    return (
        storage if "://" in str(storage) else optuna.storages.JournalStorage(JournalFileBackend(str(storage)))
    )


@pytest.mark.parametrize("storage", [Path("runs/s.log"), "sqlite:///s.db"])
def test_the_same_call_resumes_with_the_stored_seed(storage):
    first = tune("svm", X, y, storage=storage, random_state=None, n_trials=7)
    stored = first.study_.trials
    second = tune("svm", X, y, storage=storage, random_state=None, n_trials=12)
    assert second.study_.trials[:7] == stored and len(second.study_.trials) == 12
    assert len({str(trial.params) for trial in second.study_.trials}) == 12
    np.testing.assert_equal(first.splits_, second.splits_)
    assert tune("svm", X, y, storage=storage, random_state=None).best_params_ == second.best_params_

    tune("svm", X, 1 - y, storage=storage)
    assert len(optuna.get_all_study_names(opened(storage))) == 2


def test_another_process_finds_the_study():
    code = """if True:
        import sys; sys.path.insert(0, sys.argv[1])
        from tables import *
        from sklearn.model_selection import KFold
        scorer = lambda model, X, y: model.score(X, y) + len({"a", "b", "c"} & {"a"})
        cv = KFold(2, shuffle=True)
        tune("ridge", *messy_table(), scoring=scorer, cv=cv, random_state=None, storage="s.log")
    """
    for _ in range(2):
        subprocess.run([sys.executable, "-c", code, str(Path(__file__).parents[1])], check=True)
    assert [study.n_trials for study in optuna.get_all_study_summaries(opened("s.log"))] == [4]
    assert "Oslo" not in Path("s.log").read_text()


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"X": X + 1e-9}, "X"),
        ({"y": 1 - y}, "y"),
        ({"model": SVC(C=2.0)}, "model"),
        ({"cv": KFold(3)}, "cv"),
        ({"scoring": make_scorer(fbeta_score, beta=2)}, "scoring"),
        ({"sample_weight": y + 1}, "sample_weight"),
    ],
)
def test_a_named_study_refuses_another_problem(change, part):
    call = {"model": "svm", "X": X, "y": y, "cv": KFold(2), "scoring": make_scorer(fbeta_score, beta=1)}
    tune(**call, storage="s.log", study_name="mine", n_trials=1)
    before = Path("s.log").read_text().count('"op_code":4')
    with pytest.raises(ValueError, match=f"another {part},"):
        tune(**call | change, storage="s.log", study_name="mine")
    assert before == Path("s.log").read_text().count('"op_code":4') > 0


def test_other_files_and_studies_are_left_alone():
    Path("data.csv").write_text("a,b\n")
    with pytest.raises(ValueError, match="not an Optuna journal"):
        tune("svm", X, y, storage="data.csv")
    assert Path("data.csv").read_text() == "a,b\n"
    optuna.create_study(storage="sqlite:///s.db", study_name="theirs")
    with pytest.raises(ValueError, match="not made by optuna_zoo"):
        tune("svm", X, y, storage="sqlite:///s.db", study_name="theirs")


def test_a_saved_study_is_whole_and_resumes():
    search = tune("svm", X, y, space={"C": [-1.0, 2.0]}, n_trials=6)
    search.save_study("s.log")
    assert (
        tune("svm", X, y, space={"C": [-1.0, 2.0]}, n_trials=8, storage="s.log").study_.trials[:6]
        == search.study_.trials
    )
    with pytest.raises(ValueError, match="already holds"):
        search.save_study("s.log")


def test_a_pickled_search_does_not_need_its_storage():
    search = tune("svm", X, y, storage="sqlite:///s.db")
    pickled, trials = pickle.dumps(search), search.study_.trials
    os.remove("s.db")
    assert [(t.params, t.value) for t in pickle.loads(pickled).study_.trials] == [
        (t.params, t.value) for t in trials
    ]
    assert os.listdir() == []


@pytest.mark.parametrize("storage", ["s.log", "sqlite:///s.db"])
def test_the_dashboard_serves_the_study(storage):
    search = tune("svm", X, y, storage=storage, space={"C": [1e-3, 2e-3]})
    app = optuna_dashboard.wsgi(opened(storage))

    def get(path):
        setup_testing_defaults(environ := {"PATH_INFO": path})
        return json.loads(b"".join(app(environ, lambda *_: None)))

    (listed,) = get("/api/studies")["study_summaries"]
    detail = get(f"/api/studies/{listed['study_id']}")
    assert len(detail["trials"]) == 4
    assert detail["best_trials"][0]["values"] == [search.best_score_]
    assert detail["objective_names"] == ["accuracy"]


def test_scorers_that_differ_only_behind_a_method_or_a_decorator_get_their_own_studies():
    class Costs:
        def profit(self, model, X, y):
            return 1.0

        def recall(self, model, X, y):
            return 2.0

    def decorated(function):
        return lambda model, X, y: function(model, X, y)

    scorers = [Costs().profit, Costs().recall, decorated(lambda *_: 3.0), decorated(lambda *_: 4.0)]
    assert [tune("ridge", X, y, scoring=s, storage="s.log").best_score_ for s in scorers] == [1, 2, 3, 4]
