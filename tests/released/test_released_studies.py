"""Studies of a released version open whole, and the same call goes on with them."""

import shutil
import warnings

import optuna
import pandas as pd
import pytest
import sklearn
from calls import STUDIES, studies_of, tune
from optuna.storages.journal import JournalFileBackend

from optuna_zoo.scoring.scorer import Scoring

pytestmark = pytest.mark.skipif(
    pd.__version__.startswith("2."), reason="The studies are of tables in the dtypes of pandas 3."
)


def copied(name):
    shutil.copy(studies_of(name), "s.log")
    return stored()


def stored():
    storage = optuna.storages.JournalStorage(JournalFileBackend("s.log"))
    names = optuna.get_all_study_names(storage)
    return {name: optuna.load_study(study_name=name, storage=storage).trials for name in names}


@pytest.mark.parametrize("name", STUDIES)
def test_the_same_call_resumes_or_says_why_not(name):
    before = copied(name)
    if name.endswith("pipeline") and not sklearn.__version__.startswith("1.9."):
        pytest.skip("A pipeline's study is named after all its parameters, which differ between releases.")
    with warnings.catch_warnings(record=True, action="always") as caught:
        searches = [tune(name, "s.log", n_trials=n) for n in (10, 11)]
    after, study_name = stored(), searches[0].study_.study_name
    assert all(after[each][:8] == trials for each, trials in before.items())
    assert searches[1].study_.study_name == study_name and len(after[study_name]) == 11
    said = [warning for warning in caught if "changed their meaning" in str(warning.message)]
    assert len(said) == (study_name not in before)
    if (
        name.endswith("cut") and "alpha" in searches[0].best_params_
    ):  # scikit-learn 1.10 has it in place of C.
        assert "8 trials of an earlier space could not win" in str(searches[0])
    elif study_name in before:
        assert searches[0].best_score_ >= max(
            t.value for t in before[study_name] if t.state.name == "COMPLETE"
        )


@pytest.mark.parametrize("named", [False, True])
def test_a_study_whose_scores_would_differ_is_left_as_it_is(named, monkeypatch):
    before = copied("format_1/svm")
    score = Scoring.score
    monkeypatch.setattr(Scoring, "score", lambda *args: score(*args) - 1)
    name = next(name for name in before if name.startswith("svm")) if named else None
    with pytest.warns(UserWarning, match="changed their meaning"):
        first = tune("format_1/svm", "s.log", n_trials=2, study_name=name)
    assert (
        tune("format_1/svm", "s.log", n_trials=3, study_name=name).study_.study_name
        == first.study_.study_name
    )
    after = stored()
    assert len(after.pop(first.study_.study_name)) == 3 and after == before
