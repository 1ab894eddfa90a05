"""What optuna-dashboard shows beside the trials: the summary as the study's note, and plots."""

import importlib.util
import math
import os
import shlex
import time
from collections.abc import Sequence

import optuna
import plotly.graph_objects as go

from optuna_zoo.report.figures import parameter_importances, score_against_time
from optuna_zoo.report.page import Page
from optuna_zoo.report.passwords import masked

_OWN_NOTE = "<!-- What follows is yours; the summary above is rewritten by each search. -->"
WRITING_SECONDS = 0.1  # For the note.
_DRAWING_SECONDS = 0.8  # For the plots.


def command_for(storage: object) -> str | None:
    """The shell command that opens a storage. None if it has no address."""
    place = storage.url if isinstance(storage, optuna.storages.RDBStorage) else storage
    if not isinstance(place, str | os.PathLike):
        return None
    return f"optuna-dashboard {shlex.quote(os.path.expanduser(str(masked(place))))}"


def is_installed() -> bool:
    return importlib.util.find_spec("optuna_dashboard") is not None


def publish(
    study: optuna.Study, page: Page, figures: Sequence[go.Figure] = (), until: float = math.inf
) -> None:
    """Needs the extra `dashboard`, and does nothing without it or when the time is up at `until`."""
    if not is_installed():
        if figures:
            raise ImportError("Storing figures needs optuna-dashboard: pip install optuna-dashboard")
        return
    if time.monotonic() + WRITING_SECONDS > until:
        return
    from optuna_dashboard import get_note, save_note, save_plotly_graph_object

    old = get_note(study)
    own = old.partition(_OWN_NOTE)[2] if _OWN_NOTE in old else old
    save_note(study, f"{page.markdown()}\n{_OWN_NOTE}\n\n{own.strip()}")
    if time.monotonic() + _DRAWING_SECONDS < until:
        for number, figure in enumerate([score_against_time(study), *figures]):
            save_plotly_graph_object(study, figure, graph_object_id=f"optuna-zoo-{number}")
    if time.monotonic() + _DRAWING_SECONDS / 2 < until and (chart := parameter_importances(study)):
        save_plotly_graph_object(study, chart, graph_object_id="optuna-zoo-importances")
