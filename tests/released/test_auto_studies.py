"""A study of "auto" goes on after families have joined it."""

from tables import numeric_table, tune

from optuna_zoo._migration.studies import LATER_ENTRANTS
from optuna_zoo.families import AUTO


def test_a_study_from_before_the_later_families_goes_on_with_them(monkeypatch):
    X, y = numeric_table()
    options = {"storage": "s.log", "study_name": "mine", "cv": 2}
    with monkeypatch.context() as earlier:
        earlier.setitem(
            AUTO, "classification", [e for e in AUTO["classification"] if e.name not in LATER_ENTRANTS]
        )
        before = tune("auto", X, y, n_trials=2, **options).study_.trials
    after = tune("auto", X, y, n_trials=4, **options).study_.trials
    assert after[:2] == before
    assert [trial.user_attrs["family"] for trial in after[2:] if trial.values] == list(LATER_ENTRANTS)
