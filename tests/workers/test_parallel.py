"""Worker processes, Dask, and several processes on one study."""

import json
import os
import pickle
import subprocess
import sys
import tracemalloc
import uuid
from pathlib import Path

import numpy as np
import optuna
import psutil
import pytest
from distributed import Client, LocalCluster
from faults import Faulty, fits, start
from lightgbm import LGBMRegressor
from optuna.storages.journal import JournalFileBackend
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from tables import numeric_table, tune
from threadpoolctl import ThreadpoolController
from xgboost import XGBRegressor

import optuna_zoo as oz
from optuna_zoo._threads import native_threads
from optuna_zoo.data import chunks
from optuna_zoo.workers.parcel import Parcel

X, y = numeric_table("regression")
SHIFT = {"shift": oz.Float(0, 1)}
two_cores = pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")


@two_cores
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_n_jobs_is_a_total_and_workers_are_reused(n_jobs):
    X, y = numeric_table("regression", rows=5000)
    model = Faulty(seconds=0.15, log="fits.log", n_jobs=8)
    search = tune(model, X, y, space=SHIFT, n_trials=8, cv=2, n_jobs=n_jobs)
    load = [sum(f["threads"] for f in fits() if f["start"] <= fit["start"] < f["end"]) for fit in fits()]
    pids = {fit["pid"] for fit in fits()[:-1]}
    assert max(load) == len(pids) == n_jobs and os.getpid() not in pids
    assert search.best_model_.n_jobs == 8


@two_cores
def test_only_one_blas_has_threads_during_a_fit_and_all_get_theirs_back():
    def counts():
        return sorted(each["num_threads"] for each in ThreadpoolController().select(user_api="blas").info())

    before = counts()
    with native_threads(2):
        assert counts() == [1] * (len(before) - 1) + [2]
    assert counts() == before


def test_a_booster_inside_a_pipeline_gets_its_share_of_threads():
    objective = oz.Objective(make_pipeline(LGBMRegressor()), X, y, space={"lgbmregressor__max_depth": [2, 3]})
    assert objective.problem.lead.builder.configure(objective.build({}), 1)[-1].n_jobs == 1


def test_cheap_fits_of_our_own_families_start_no_process():
    seen = []
    watch = [lambda *_: seen.append(psutil.Process().children())]
    before = psutil.Process().children()
    for model in ("ridge", "svm", "lightgbm"):
        tune(model, X, y, n_jobs=2, timeout=30, callbacks=watch)
    assert seen == [before] * 12


@two_cores
def test_parallel_trials_repeat_with_the_seed():
    class Jittery(Faulty):
        def fit(self, X, y):
            self.seconds = np.random.default_rng().random() / 30
            return super().fit(X, y)

    first, second = (tune(Jittery(), X, y, space=SHIFT, n_trials=16, cv=2, n_jobs=2) for _ in range(2))
    assert first.cv_results_["params"] == second.cv_results_["params"]
    assert first.cv_results_["state"] == second.cv_results_["state"]


SCRIPT = """
from lightgbm import LGBMRegressor
X, y = numeric_table("regression", rows=5000)
LGBMRegressor(n_jobs=2, verbose=-1).fit(X, y)  # After this, a forked child would hang.
OFFSET = 0
class Mine(LGBMRegressor):
    def predict(self, X):
        return super().predict(X) + OFFSET
print("once")
search = tune(Mine(n_estimators=5), X, y, n_jobs=2, n_trials=3, cv=2)
OFFSET = 1000
print(type(search.best_model_) is Mine, search.cv_results_["failure"], search.predict(X).min() > 900)
"""


def test_a_script_with_no_main_guard_and_a_class_of_its_own():
    assert start(SCRIPT).communicate(timeout=90) == ("once\nTrue [None, None, None] True\n", "")


def test_an_interactive_session_whose_main_has_no_file():
    code = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\nfrom tables import *\n{SCRIPT}"
    )
    out = subprocess.run([sys.executable, "-"], input=code, capture_output=True, text=True, timeout=90).stdout
    assert out == "once\nTrue [None, None, None] True\n"


def test_a_pruner_hears_from_a_worker():
    pruner = optuna.pruners.ThresholdPruner(lower=-5, n_warmup_steps=1)
    search = tune(Faulty(), X, y, space={"shift": [1.0, 50.0]}, n_trials=2, pruner=pruner)
    trial = search.study_.trials[1]
    assert trial.state.name == "PRUNED" and len(trial.user_attrs["fold_scores"]) == 2


def test_an_overridden_call_is_used():
    class Penalised(oz.Objective):
        def __call__(self, trial):
            return super().__call__(trial) - 100

    assert -110 < tune(Penalised(Faulty(), X, y, space=SHIFT)).best_score_ < -100


def test_the_data_is_packed_once_and_a_mapped_array_only_by_name():
    np.save("X.npy", big := np.random.default_rng(0).random((5000, 40)))
    for data, expected in [(big, big), (np.load("X.npy", mmap_mode="r")[7::2, 3:], big[7::2, 3:])]:
        parcel, _ = Parcel.pack(data, same_host=True)
        assert len(parcel.pickled) < 2000 and len(parcel.buffers) == (data is big)
        assert (parcel.open()[0] == expected).all()
        assert np.shares_memory(parcel.open()[0], big) == (data is big)


def test_a_gpu_setting_is_kept():
    search = tune(XGBRegressor(device="cuda", n_estimators=3), X, y, n_trials=2, cv=2)
    assert search.best_model_.get_params()["device"] == "cuda"
    for model, setting in [("lightgbm", {"device": "gpu"}), ("catboost", {"task_type": "GPU"})]:
        objective = oz.Objective(model, X, y, space=setting)
        trial = optuna.create_study().ask()
        assert setting.items() <= objective.build(objective.suggest(trial)).get_params().items()


@pytest.mark.parametrize(
    "options", [{}, {"scoring": "neg_log_loss"}, {"space": {"class_weight": "balanced"}}]
)
def test_sgd_trains_in_chunks_on_a_mapped_array_sorted_by_label(options, monkeypatch):
    monkeypatch.setattr(chunks, "CAP_BYTES", 2**20)
    monkeypatch.setattr("optuna_zoo.model.fitting.chunked._UPDATES", 100_000)
    X, y = numeric_table(rows=50_000, columns=100)
    order = np.argsort(y)
    np.save("X.npy", X[order] * 1000)
    mapped, y = np.load("X.npy", mmap_mode="r"), y[order]
    objective = oz.Objective("sgd", mapped, y, cv=0.2, **options)
    trial = optuna.trial.FixedTrial(objective.problem.lead.model_space.first_points[0])
    tracemalloc.start()
    score, model = objective(trial), objective.refit(trial)
    accuracy, peak = model.score(mapped, y), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 3
    assert accuracy > SGDClassifier(alpha=1e-2, random_state=0).fit(X[order], y).score(X[order], y) - 0.02
    assert score > (-0.4 if "scoring" in options else 0.85)


def test_tune_sends_a_mapped_array_to_its_workers():
    X, y = numeric_table("regression", rows=60_000, columns=100)
    np.save("X.npy", X)
    search = tune("sgd", np.load("X.npy", mmap_mode="r"), y, n_trials=2, cv=0.2, space={"max_iter": 2})
    assert search.best_model_.t_ == 2 * 60_000 + 1 and search.score(X, y) > 0.8


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("dask"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        client.amm.stop()  # Every two seconds it would drop an idle worker's copy of the data.
        yield client


class Counted(Faulty):
    """The copy inside the objective logs each time that it arrives in a process."""

    def __setstate__(self, state):
        vars(self).update(state)
        if not hasattr(self, "mean_"):
            with open(self.log + ".arrivals", "a") as file:
                print(os.getpid(), file=file)


def test_dask_runs_trials_on_its_workers_and_sends_the_data_once(client):
    log = os.path.abspath("fits.log")
    counts = []
    for n_trials in (4, 12):
        search = tune(
            Counted(seconds=0.1, log=log), X, y, space=SHIFT, n_trials=n_trials, cv=2, client=client
        )
        arrivals = Path(log + ".arrivals").read_text().split()
        counts.append(max(arrivals.count(str(pid)) for pid in client.run(os.getpid).values()))
    assert {fit["pid"] for fit in fits()} == set(client.run(os.getpid).values())
    assert counts[1] - counts[0] <= counts[0] + 2  # The final model holds an unfitted copy too.
    assert type(pickle.loads(pickle.dumps(search)).best_model_) is Counted
    assert clone(search).client is client


def test_dask_gives_the_scores_of_a_local_search_and_can_prune(client):
    options = {
        "space": oz.Space(alpha=[1.0, 1e3, 1e6]),
        "n_trials": 3,
        "pruner": optuna.pruners.ThresholdPruner(-2),
    }
    local, remote = (tune("ridge", X, y, client=c, **options).study_.trials for c in (None, client))
    assert sorted((t.value, t.state) for t in local) == sorted((t.value, t.state) for t in remote)
    assert "PRUNED" in [trial.state.name for trial in remote]


def test_dask_stops_a_hanging_trial(client):
    space = {"fault": ["none", "hang", "segfault"]}
    search = tune(Faulty(), X, y, space=space, n_trials=3, trial_timeout=1, client=client)
    assert sorted(search.cv_results_["state"]) == ["COMPLETE", "FAIL", "FAIL"]
    assert not any(client.run(lambda: len(psutil.Process().children())).values())


def test_losing_every_dask_worker_loses_no_trial(client):
    def kill(study, trial):
        if trial.number == 2:
            for pid in client.run(os.getpid).values():
                psutil.Process(pid).kill()

    search = tune(Faulty(seconds=0.1), X, y, space=SHIFT, n_trials=8, cv=2, client=client, callbacks=[kill])
    assert len(search.study_.trials) == 8 and not any(search.cv_results_["failure"])


@pytest.mark.parametrize("kind", ["journal", "postgresql"])
def test_several_processes_share_one_study(kind):
    url = os.environ.get("OPTUNA_ZOO_TEST_POSTGRESQL")
    if kind == "postgresql" and not url:
        pytest.skip("OPTUNA_ZOO_TEST_POSTGRESQL names no server")
    storage, name = url if kind == "postgresql" else "s.log", uuid.uuid4().hex
    code = f"""
        import json
        def wait_for_all(tag):
            Path(f"{{tag}}{{os.getpid()}}").touch()
            until(lambda: len(list(Path().glob(tag + "*"))) == 3)
        wait_for_all("ready")
        search = tune("svm", X, y, storage={storage!r}, study_name={name!r}, n_trials=30,
                      random_state=os.getpid(), callbacks=[lambda *_: wait_for_all("busy")])
        print(json.dumps(search.splits_[0][1].tolist()))
    """
    results = [process.communicate(timeout=120) for process in [start(code) for _ in range(3)]]
    assert [err for _, err in results] == [""] * 3
    assert len({tuple(json.loads(out)) for out, _ in results}) == 1
    opened = storage if kind == "postgresql" else optuna.storages.JournalStorage(JournalFileBackend(storage))
    trials = [
        t
        for t in optuna.load_study(study_name=name, storage=opened).trials
        if "interrupted" not in t.user_attrs
    ]
    assert len(trials) == 30 and all(trial.state.is_finished() for trial in trials)
    assert len({trial.user_attrs["owner"] for trial in trials}) == 3
    assert sum("untuned" in trial.user_attrs for trial in trials) == 1
