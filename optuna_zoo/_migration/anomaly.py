"""Detectors of earlier formats."""

from optuna_zoo._migration import State, upgrades


@upgrades("Detector")
def _detector(state: State) -> None:
    if "offset_" in state:
        state["sketches_"] = False


@upgrades("DeployedDetector")
def _deployed_detector(state: State) -> None:
    if "offset_" in state:
        state.update(flagged_=None, usual_=None)


@upgrades("DetectorBlend")
def _blend(state: State) -> None:
    if "offset_" in state:
        state["rule_"] = state["estimators_"][0].rule_


@upgrades("PreparedDetector")
def _prepared_detector(state: State) -> None:
    state["own_threshold"] = True
    if "offset_" in state:
        labelled = state["target"].anomaly is not None
        state["rule_"] = "contamination" if state["contamination"] else "labels" if labelled else "own"


@upgrades("PreparedDetector", 2)
def _unwatched_detector(state: State) -> None:
    if "offset_" in state:
        state["constants_"] = None
