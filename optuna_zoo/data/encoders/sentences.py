"""Text, as a pretrained sentence model reads it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from optuna_zoo.data.encoders.base import Encoder, SupervisedEncoder, Target
from optuna_zoo.data.encoders.linear import Block, LinearModel
from optuna_zoo.data.encoders.text import Components
from optuna_zoo.data.reading import Cells
from optuna_zoo.data.schema import Feature

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer


def load(name: str) -> "SentenceTransformer":
    """The model in a folder, or of that name on the Hugging Face Hub. Changed files are read again."""
    return _load(name, _files_in(name))


def _files_in(name: str) -> frozenset[tuple[Path, int, int]]:
    """Each file with its size and the time of its last change. A name on the Hub has none."""
    files = (path for path in Path(name).resolve().rglob("*") if path.is_file())
    return frozenset((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


@functools.lru_cache(maxsize=2)
def _load(name: str, files: frozenset[tuple[Path, int, int]]) -> "SentenceTransformer":
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise ImportError(f"The sentence model {name!r} needs: pip install sentence-transformers") from None
    return SentenceTransformer(name).float()  # SciPy and the linear models take no half precision.


def embeddings(cells: Cells, place: int) -> Block:
    name = cells.schema.columns[place].sentence_model
    assert name is not None

    def embed(strings: Sequence[str]) -> np.ndarray:
        return load(name).encode(list(strings), normalize_embeddings=True, show_progress_bar=False)

    return Block(*cells.of_strings(place, name, embed))


@dataclass(eq=False)
class SentenceScores(SupervisedEncoder):
    """The margins of a linear model on a column's embeddings."""

    place: int

    def cross_fit(self, cells: Cells, target: Target) -> np.ndarray:
        self.model = LinearModel()
        self.features = [
            Feature(n, self.place) for n in target.names(cells.name(self.place), "sentence score")
        ]
        return self.model.cross_fit([embeddings(cells, self.place)], target)

    def transform(self, cells: Cells) -> np.ndarray:
        return self.model.margins([embeddings(cells, self.place)])


@dataclass(eq=False)
class SentenceAxes(Encoder):
    """The main directions of a column's embeddings."""

    place: int

    def fit(self, cells: Cells) -> None:
        self.components = Components(embeddings(cells, self.place))
        name = cells.name(self.place)
        width = len(self.components.centre)
        self.features = [Feature(f"{name} (meaning {i})", self.place) for i in range(width)]

    def transform(self, cells: Cells) -> np.ndarray:
        return self.components.of(embeddings(cells, self.place))
