"""A detector notices a change in a column that was constant."""

import numpy as np
import pandas as pd
import pytest
from tables import tune

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["load", "heat"]).assign(
    errors=0, state="ok", message=None, exported="2024-03-31"
)
USUAL = {"load": 0.0, "heat": 0.0, "errors": "0", "state": "OK", "message": None, "exported": "2024-04-30"}


@pytest.mark.parametrize(
    ("model", "options"), [("isolation_forest", {}), (["gaussian", "knn_distance"], {"ensemble": True})]
)
def test_a_change_is_flagged_and_explained(model, options):
    search = tune(model, X, task="anomaly", n_trials=2, **options)
    rows = pd.DataFrame(
        [USUAL, USUAL | {"errors": 1}, USUAL | {"state": "down"}, USUAL | {"message": "oops"}]
    )
    assert search.predict(rows).tolist() == [1, -1, -1, -1]
    assert search.explain(rows[1:]).idxmax(axis=1).tolist() == ["errors", "state", "message"]
    assert search.predict(rows[["load", "heat"]]).tolist() == [1] * 4


def test_first_changes_are_no_alarm_where_normal_rows_often_have_them():
    pixels = np.hstack([rng.normal(size=(400, 3)), rng.random((400, 100)) < 0.003])
    search = tune("isolation_forest", pixels[:200], task="anomaly", n_trials=1, contamination=0.02)
    assert np.mean(search.predict(pixels[200:]) == -1) < 0.08
