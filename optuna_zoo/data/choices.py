"""The choices of a preparation, and the encoders that they call for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from optuna_zoo.data.encoders.arithmetic import Arithmetic, Products
from optuna_zoo.data.encoders.base import Encoder
from optuna_zoo.data.encoders.calendar import DateDifferences, DateParts
from optuna_zoo.data.encoders.categories import NativeCategory, OneHot, Rarity, frequent
from optuna_zoo.data.encoders.joint import LinearScores
from optuna_zoo.data.encoders.means import PairMeans, TargetMeans
from optuna_zoo.data.encoders.neighbours import NeighbourMeans
from optuna_zoo.data.encoders.numbers import Numbers
from optuna_zoo.data.encoders.sentences import SentenceAxes, SentenceScores
from optuna_zoo.data.encoders.text import TextLength, TextScores, TfIdf, Topics
from optuna_zoo.data.encoders.values import ValueMeans
from optuna_zoo.data.encoders.words import WordCount, Words
from optuna_zoo.data.kinds import SHORT_LIST
from optuna_zoo.data.reading import Cells

if TYPE_CHECKING:
    from optuna_zoo.data.features import Preparation

_MOST_DATES = 6  # Columns that are subtracted from each other.


@dataclass(frozen=True)
class Choices:
    """The parts of a preparation that a search may vary. The defaults are the plain preparation.

    Attributes:
        categories: Each step adds to the last: the rarity of long lists; the target means of long lists and
            of numbers and days that repeat; those of pairs of categories.
        text: "topics" adds the main directions of the n-grams to the linear model's scores. "words" scores
            only whole words and their pairs, which an ONNX file can hold.
        numbers: "ranks" turns columns with a long tail into normal scores, for a model that takes a matrix.
        arithmetic: "products" leaves out the sums and differences, which a linear model makes itself.
        linear: Add the margins of a linear model on all columns.
        neighbours: Add the target's mean among the nearest rows.
        untouched: The places of columns from which nothing may be generated.

    Examples:
        >>> from optuna_zoo.estimators import Choices
        >>> Choices(categories="pairs", arithmetic="all").linear
        False
    """

    categories: Literal["plain", "counts", "means", "pairs"] = "plain"
    text: Literal["scores", "topics", "words"] = "scores"
    numbers: Literal["plain", "ranks"] = "plain"
    arithmetic: Literal["none", "all", "products"] = "none"
    linear: bool = False
    neighbours: bool = False
    untouched: tuple[int, ...] = ()

    @property
    def text_reader(self) -> type[TfIdf]:
        return Words if self.text == "words" else TfIdf


def encoders(cells: Cells, preparation: "Preparation", choices: Choices, task: str | None) -> list[Encoder]:
    """The unfitted encoders for these training rows."""
    schema = cells.schema
    supervised = task in ("classification", "regression")
    found: list[Encoder] = [Numbers()] if cells.numbers.shape[1] else []
    found += [DateParts(place) for place in cells.times]
    for column in schema.categories + schema.with_leftovers:
        found += _for_category(cells, column.place, preparation, choices, task)
    for column in schema.texts:
        place = column.place
        if column.kind == "text":
            found.append(WordCount(place) if choices.text == "words" else TextLength(place))
        if supervised:
            found.append(TextScores(place, choices.text_reader))
        if choices.text == "topics" or not supervised:
            found.append(Topics(place))
        if column.sentence_model:
            found += [SentenceScores(place), SentenceAxes(place)] if supervised else [SentenceAxes(place)]
    return found + list(_generated(cells, choices)) if supervised else found


def _for_category(
    cells: Cells, place: int, preparation: "Preparation", choices: Choices, task: str | None
) -> Iterator[Encoder]:
    known = cells.vocabularies[place]
    supervised = task in ("classification", "regression")
    how = "plain" if place in choices.untouched else choices.categories
    is_long = len(frequent(known, len(known))) > SHORT_LIST
    by_means = is_long and how in ("means", "pairs")
    room = SHORT_LIST
    if preparation.encoding == "one_hot":
        yield OneHot(place)
    else:
        room = SHORT_LIST if by_means else preparation.max_levels
        yield NativeCategory(place, room, filled=preparation.encoding == "native_filled")
    overflows = is_long and len(frequent(known, len(known))) > room
    if supervised and overflows:
        yield TargetMeans(place)
    if task == "anomaly" or (overflows and not supervised) or (is_long and how != "plain"):
        yield Rarity(place)


def _generated(cells: Cells, choices: Choices) -> Iterator[Encoder]:
    schema = cells.schema
    numbers, dates, categories, texts = (
        tuple(column.place for column in columns if column.place not in choices.untouched)
        for columns in (schema.of_kind("number"), schema.of_kind("date"), schema.categories, schema.texts)
    )
    if choices.categories != "plain" and (numbers or dates):
        yield ValueMeans(numbers + dates)
    if choices.categories == "pairs" and len(categories) > 1:
        yield PairMeans(categories)
    if choices.arithmetic == "products" and numbers:
        yield Products(numbers)
    if choices.arithmetic == "all" and len(numbers) > 1:
        yield Arithmetic(numbers)
    if choices.arithmetic == "all" and len(dates) > 1:
        yield DateDifferences(dates[:_MOST_DATES])
    if choices.neighbours and len(numbers) > 1:
        yield NeighbourMeans(numbers)
    if choices.linear and (numbers or categories or texts):
        yield LinearScores(numbers, categories, texts, choices.text_reader)
