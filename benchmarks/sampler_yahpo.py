"""YAHPO Gym's surrogates of real tuning runs (Pfisterer et al., Apache-2.0), as Optuna objectives."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from optuna.trial import BaseTrial

SCENARIOS = ("rbv2_rpart", "rbv2_svm", "rbv2_xgboost", "rbv2_super")
_HELD_FIXED = ("task_id", "trainsize", "repl")


@cache
def _network(folder: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(folder / "model.onnx", options)


class Yahpo:
    """One learner on one data set. Called with a trial, it gives the error rate.

    Attributes:
        arguments: What another process needs to make the same problem.
        parameters: ConfigSpace's description of each, by name, parents first.
        conditions: For each name, the values that other parameters must have for it to be active.
    """

    def __init__(self, folder: Path, task: str) -> None:
        self._folder, self.arguments = folder, (str(folder), task)
        self._fixed = {"task_id": task, "repl": 10}
        self._columns = json.loads((folder / "columns.json").read_text())
        self._codes = json.loads((folder / "encoding.json").read_text())
        space = json.loads((folder / "config_space.json").read_text())
        self.parameters = {p["name"]: p for p in space["hyperparameters"] if p["name"] not in _HELD_FIXED}
        self.conditions: dict[str, dict[str, list[str]]] = {name: {} for name in self.parameters}
        for condition in space["conditions"]:
            for part in condition.get("conditions", [condition]):
                self.conditions[part["child"]][part["parent"]] = part.get("values") or [part["value"]]

    def __call__(self, trial: BaseTrial) -> float:
        return self.measure(self.suggest(trial))[0]

    def is_active(self, name: str, params: dict[str, Any]) -> bool:
        return all(params.get(parent) in values for parent, values in self.conditions[name].items())

    def suggest(self, trial: BaseTrial) -> dict[str, Any]:
        params: dict[str, Any] = {}
        for name, p in self.parameters.items():
            if not self.is_active(name, params):
                continue
            if p["type"] == "categorical":
                params[name] = trial.suggest_categorical(name, p["choices"])
            else:
                suggest = trial.suggest_int if p["type"] == "uniform_int" else trial.suggest_float
                params[name] = suggest(name, p["lower"], p["upper"], log=p["log"])
        return params

    def measure(self, params: dict[str, Any], trainsize: float = 1.0) -> tuple[float, float]:
        """The error rate, and the seconds of training."""
        given = params | self._fixed | {"trainsize": trainsize}
        codes = [[self._codes[name][given.get(name, "#na#")] for name in self._columns["cat"]]]
        errors, seconds = self._predict(codes, [[given.get(name, 0) for name in self._columns["cont"]]])
        return float(errors[0]), float(seconds[0])

    def _predict(self, codes: Any, numbers: Any) -> tuple[np.ndarray, np.ndarray]:
        network = _network(self._folder)
        arrays = np.asarray(codes, np.int32), np.asarray(numbers, np.float32)
        names = [entry.name for entry in network.get_inputs()]
        rows = [  # Some of the networks take one setting at a time.
            network.run(None, {names[0]: arrays[0][i : i + 1], names[1]: arrays[1][i : i + 1]})[0]
            for i in range(len(codes))
        ]
        outputs = dict(zip(self._columns["y"], np.vstack(rows).astype(float).T, strict=True))
        return outputs["mmce"] if "mmce" in outputs else 1 - outputs["acc"], outputs["timetrain"]

    def _errors_at(self, positions: np.ndarray) -> np.ndarray:
        """For many settings at once, each given as a row of numbers from 0 to 1."""
        n = len(positions)
        columns = {
            "task_id": np.full(n, self._codes["task_id"][self._fixed["task_id"]]),
            "repl": np.full(n, self._fixed["repl"]),
            "trainsize": np.ones(n),
        }
        for (name, p), position in zip(self.parameters.items(), positions.T, strict=True):
            if p["type"] == "categorical":
                codes = np.array([self._codes[name][choice] for choice in p["choices"]])
                values = codes[np.minimum(position * len(codes), len(codes) - 1).astype(int)]
            elif p["log"]:
                values = p["lower"] * (p["upper"] / p["lower"]) ** position
            else:
                values = p["lower"] + (p["upper"] - p["lower"]) * position
            if p["type"] == "uniform_int":
                values = values.round()
            for parent, allowed in self.conditions[name].items():
                values = values * np.isin(columns[parent], [self._codes[parent][value] for value in allowed])
            columns[name] = values
        codes, numbers = ([columns[name] for name in self._columns[kind]] for kind in ("cat", "cont"))
        return self._predict(np.column_stack(codes), np.column_stack(numbers))[0]

    def landmarks(self) -> tuple[float, float]:
        """The least error that 10,000 evaluations find, and the median error of a random setting."""
        rng = np.random.default_rng(0)
        positions = rng.random((4000, len(self.parameters)))
        errors = self._errors_at(positions)
        typical = np.median(errors)
        # The best of each of 20 parts of the sample climbs on its own.
        groups = np.arange(20)
        for step in np.geomspace(0.6, 0.02, 30):
            best = errors.reshape(20, -1).argmin(axis=1)
            parents = positions.reshape(20, -1, len(self.parameters))[groups, best]
            moves = rng.normal(0, step, (20, 10, len(self.parameters)))
            moves *= rng.random(moves.shape) < 0.4
            moves[:, 0] = 0
            positions = np.clip(parents[:, None] + moves, 0, 1).reshape(200, -1)
            errors = self._errors_at(positions)
        return float(errors.min()), float(typical)


def problems(root: Path, held_out: bool) -> dict[str, Yahpo]:
    """Three data sets a scenario to report on, or eight to choose constants on. No data set is in both."""
    tasks = {}
    for scenario in SCENARIOS:
        codes = json.loads((root / scenario / "encoding.json").read_text())["task_id"]
        tasks[scenario] = {task for task in codes if task != "#na#"}
    common = np.random.default_rng(0).permutation(sorted(set.intersection(*tasks.values()))).tolist()
    chosen = common[:12] if held_out else common[12:44]
    pairs = [(SCENARIOS[i % len(SCENARIOS)], task) for i, task in enumerate(chosen)]
    return {f"{scenario}/{task}": Yahpo(root / scenario, task) for scenario, task in sorted(pairs)}
