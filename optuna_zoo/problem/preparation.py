"""How the table and the target are prepared for one model, and what a search may choose about that."""

from sklearn.svm import LinearSVC, LinearSVR

from optuna_zoo._types import Params, Preparer, ReadOnlyParams, TargetCoder
from optuna_zoo.data.choices import Choices
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.encoders import sentences
from optuna_zoo.data.encoders.values import may_repeat
from optuna_zoo.data.features import AsGiven, TablePreparer
from optuna_zoo.data.kinds import SHORT_LIST
from optuna_zoo.data.pairwise import Pairwise, is_pairwise
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.skew import is_skewed
from optuna_zoo.estimators.linear.cox import CoxRegression
from optuna_zoo.families import PREPARATION, ModelSpec
from optuna_zoo.model.export import CannotExport
from optuna_zoo.space import Choice, Space
from optuna_zoo.tasks import TASKS
from optuna_zoo.tasks.base import Task
from optuna_zoo.tasks.options import Options

_MOST_NEIGHBOUR_ROWS = 60_000  # On more, finding neighbours takes as long as a booster's fit.
_CURVED_LOSSES = ("squared", "absolute", "pinball")  # The others have a link of their own.
# For a family's first trials that say nothing of the preparation. Generated columns seldom lose and often
# gain, so most of these have them all.
_FULL: Params = {"categories": "pairs", "arithmetic": True, "linear": True, "neighbours": True}
_FIRST: list[Params] = [
    _FULL,
    _FULL | {"text": "topics", "numbers": "ranks", "target": "sqrt"},
    {"categories": "means", "target": "log"},
    _FULL | {"linear": False, "text": "topics"},
    _FULL | {"arithmetic": False, "neighbours": False, "numbers": "ranks"},
]
# These are offered only for a long tail, and can then decide all. So each value gets an early trial.
_BY_SHAPE = {PREPARATION + "numbers", PREPARATION + "target"}
# Most generated columns come once for each class, which with many makes a fit slower and no better.
_FEW_CLASSES = 10
_FIRST_FOR_MANY_CLASSES: list[Params] = [
    {"categories": "counts", "text": "topics"},
    {"categories": "means", "numbers": "ranks"},
    {"categories": "counts", "neighbours": True},
]


class PreparationSpace:
    """A *setting* holds values for the parameters of `space`. The empty one is the plain preparation.

    Args:
        schemas: The models of a search share these, by the columns that they declare as categories.

    Attributes:
        schema: How the table is read. None when the model gets `X` as given.
        space: The preparation's part of the search space. Its names start with `PREPARATION`.
        plain: The point of `space` that means the same as the empty setting.
    """

    def __init__(self, task: Task, spec: ModelSpec, schemas: dict[object, Schema]) -> None:
        self._task = task
        self._spec = spec
        self.schema = None if takes_kernel(spec) else _schema(task, spec, schemas)
        self._untouched: tuple[int, ...] = ()
        options: dict[str, list[object]] = {}
        if self.schema is not None and self._is_searched(self.schema):
            self._untouched = spec.constrained_places(self.schema)
            options = {name: values for name, values in self._options(self.schema).items() if len(values) > 1}
        self._offers = {PREPARATION + name: values for name, values in options.items()}
        self.space = Space({PREPARATION + name: Choice(values) for name, values in options.items()})
        self.plain: Params = {PREPARATION + name: values[0] for name, values in options.items()}

    def joined(self, first_trials: list[Params]) -> list[Params]:
        """A family's first trials, each with the preparation that it names, or else with one of ours."""
        if not self.plain:
            return first_trials
        many_classes = self._task.classes is not None and len(self._task.classes) > _FEW_CLASSES
        ours = _FIRST_FOR_MANY_CLASSES if many_classes else _FIRST
        is_learned = any(name.startswith(PREPARATION) for name in first_trials[0])
        joined: list[Params] = []
        for number in range(max(len(first_trials), 0 if is_learned else len(ours))):
            trial = first_trials[number % len(first_trials)]
            own = {PREPARATION + name: value for name, value in ours[number % len(ours)].items()}
            wishes = own if many_classes else own | trial
            setting = self.nearest(wishes)
            for name in _BY_SHAPE & setting.keys() if joined else ():
                tried = {self.plain[name], *(earlier[name] for earlier in joined)}
                untried = (value for value in self._offers[name] if value not in tried)
                setting[name] = next(untried, setting[name])
            joined.append(trial | setting)
        return joined

    def nearest(self, setting: ReadOnlyParams) -> Params:
        """The point of `space` that comes closest to a setting for another table."""
        return {name: self._offered(name, setting.get(name)) for name in self.plain}

    def _offered(self, name: str, wish: object) -> object:
        """What comes closest to `wish` for this table."""
        offered = self._offers[name]
        if wish == "pairs" and wish not in offered:
            wish = "means"
        return wish if wish in offered else offered[0]

    def features(self, setting: ReadOnlyParams) -> Preparer:
        """The unfitted preparation of `X`."""
        if self.schema is None:
            return Pairwise() if takes_kernel(self._spec) else AsGiven()
        chosen = self._chosen(setting)
        chosen.pop("target", None)
        if "arithmetic" in chosen:
            chosen["arithmetic"] = "products" if self._is_linear else "all"
        if self._task.options.export and self.schema.texts:
            chosen["text"] = "words"
        choices = Choices(**chosen, untouched=self._untouched) if chosen else None
        preparer = TablePreparer(self._spec.family.preparation, self._task.feature_task, self.schema, choices)
        return self._spec.with_raw_columns(preparer)

    def target(self, setting: ReadOnlyParams) -> TargetCoder:
        """The unfitted preparation of `y`."""
        return self._task.target(self._spec, self._chosen(setting).get("target"))

    def _chosen(self, setting: ReadOnlyParams) -> Params:
        """What differs from the plain preparation, without the prefix."""
        return {
            name.removeprefix(PREPARATION): setting[name]
            for name, plain in self.plain.items()
            if setting.get(name, plain) != plain
        }

    def _is_searched(self, schema: Schema) -> bool:
        task = self._task
        asked = task.options.preprocess == "search" or (
            task.options.preprocess is True and self._spec.by_name
        )
        in_memory = not schema.sparse and not isinstance(task.data.X, Rows)
        return asked and in_memory and task.needs_y and task.feature_task is not None

    @property
    def _is_linear(self) -> bool:
        """Such a model adds columns up itself, and is chosen for coefficients that can be read."""
        bases = type(self._spec.model).__mro__
        return any(
            b in (LinearSVC, LinearSVR, CoxRegression) or ".linear_model" in b.__module__ for b in bases
        )

    def _options(self, schema: Schema) -> dict[str, list[object]]:
        """The values that would make a difference to this table and model, the plain one first."""
        preparation = self._spec.family.preparation
        n_rows = len(self._task.plan.rows)
        numbers, dates, categories = (
            [column for column in columns if column.place not in self._untouched]
            for columns in (schema.of_kind("number"), schema.of_kind("date"), schema.categories)
        )
        has_long_list = any(column.n_distinct > SHORT_LIST for column in categories)
        encodings: list[object] = ["plain"]
        if has_long_list:
            encodings.append("counts")
        if has_long_list or any(may_repeat(column.n_distinct, n_rows) for column in numbers + dates):
            encodings.append("means")
        if len(categories) > 1:
            encodings.append("pairs")

        options = {"categories": encodings}
        if schema.texts and not self._task.options.export:
            options["text"] = ["scores", "topics"]
        is_scaled = preparation.scale and preparation.encoding == "one_hot"
        if is_scaled and any(column.long_tail for column in numbers):
            options["numbers"] = ["plain", "ranks"]
        if len(numbers) > 1 or (len(dates) > 1 and not self._is_linear):
            options["arithmetic"] = [False, True]
        if len(numbers + categories + schema.texts) > 1 and not self._is_linear:
            options["linear"] = [False, True]
        if len(numbers) > 1 and n_rows <= _MOST_NEIGHBOUR_ROWS and not self._is_linear:
            options["neighbours"] = [False, True]
        if self._may_curve_target():
            options["target"] = ["plain", "sqrt", "log"]
        return options

    def _may_curve_target(self) -> bool:
        task = self._task
        loss = task.scoring.loss
        if task.name != "regression" or (loss is not None and loss.name not in _CURVED_LOSSES):
            return False
        # An offset or a starting score among the fit's parameters is in the plain target's unit.
        return self._spec.allows_target_scaling and not task.data.fit_params and is_skewed(task.data.y)


def with_copies(data: Dataset, lead: ModelSpec, options: Options, schemas: dict[object, Schema]) -> Dataset:
    """`data` with its copies, which are found on the columns that the first model gets."""
    is_read = _is_read(data, lead, options) and lazily(data.X) is data.X
    return data.with_copies(_inferred(data, lead, options, schemas) if is_read else None)


def takes_kernel(spec: ModelSpec) -> bool:
    """Whether `X` is a precomputed kernel or matrix of distances for this model."""
    return TASKS[spec.task].needs_y and is_pairwise(spec.untuned)


def _is_read(data: Dataset, spec: ModelSpec, options: Options) -> bool:
    return bool(options.preprocess) and spec.is_prepared(data.X) and not takes_kernel(spec)


def _inferred(data: Dataset, spec: ModelSpec, options: Options, schemas: dict[object, Schema]) -> Schema:
    declared = tuple(spec.declared_categories)
    if declared not in schemas:
        schemas[declared] = Schema.infer(
            data.X, declared, columns=options.columns, y=data.labels, task=spec.task, roles=data.roles
        )
    return schemas[declared]


def _schema(task: Task, spec: ModelSpec, schemas: dict[object, Schema]) -> Schema | None:
    if not _is_read(task.data, spec, task.options):
        if task.options.columns:
            raise ValueError(
                f"columns= says how to prepare X, but {type(spec.model).__name__} gets X as it is given, as "
                "a pipeline does, or any model with preprocess=False. Convert those columns yourself."
            )
        return None
    schema = _inferred(task.data, spec, task.options, schemas)
    if schema not in schemas:
        schemas[schema] = task.schema(schema)
        for column in schema.texts:
            if column.sentence_model and task.options.export:
                what = f"the sentence model {column.sentence_model!r} of column {column.name!r}"
                raise CannotExport(what, 'Read the column as "text".')
            if column.sentence_model:  # A wrong name fails now, and loading takes no fold's time.
                sentences.load(column.sentence_model)
    return schemas[schema]
