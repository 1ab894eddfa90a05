"""What a family declares."""

import functools
import importlib
import inspect
from collections.abc import Iterable, Mapping

import numpy as np

from optuna_zoo._types import Estimator, Params, ReadOnlyParams, Table
from optuna_zoo.data.features import Preparation
from optuna_zoo.families._known import KnownSettings
from optuna_zoo.families._losses import QUANTILES, LossNames
from optuna_zoo.families._portfolio import Portfolio
from optuna_zoo.families._profile import DataProfile
from optuna_zoo.scoring.metric import Loss
from optuna_zoo.space import Space
from optuna_zoo.space.edit import without
from optuna_zoo.space.labels import same
from optuna_zoo.training import Trainer

SCALER = "scaler"  # A parameter of the preparation, which a detector's space may hold.
EstimatorClass = type | str  # A class, or the dotted name of one.


class Family:
    """A kind of model, with its search space. A subclass needs `name`, `estimators` and `space`.

    Attributes:
        name: What users pass to `tune`.
        estimators: For each task, the estimator class, or a tuple whose first is the one that the name
            means. A string such as "lightgbm.LGBMClassifier" is imported only when used.
        preparation: What the model needs done to the data.
        max_rows: The default folds are sampled down to this many training rows.
        fit_growth: A fit's time grows with about this power of the rows.
        cheap_work: Up to this much work (rows times columns, see `DataProfile.work_a_row`), even the slowest
            setting fits in about a second, so trials need no worker process to stop them.
        streams: The model's `partial_fit` may train on a memory-mapped array, a chunk at a time.
        semi_supervised: The model also learns from rows whose label is missing.
        score_name: What `held_out_score` measures.
        takes_sparse: Whether the model accepts a sparse matrix.
        aliases: Other spellings of a parameter, mapped to the spelling that the family uses.
        target_units: Parameters tied to the target's unit. If the user sets one, it is never rescaled.
        threads: The parameter that sets the library's thread count, if joblib does not.
        seed: The parameter that seeds the model.
        needs: For a parameter that does nothing or fails by itself, the values that make it work.
        loss_names: How the regressor spells the losses that it has.
        safe_for_any_loss: If this is set, the loss follows the score only under these settings.
        starts_from_one: Its gamma and Tweedie losses start from a prediction of 1, in any unit.
        portfolio: The first trials, by the fewest training rows that they are for.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.naive_bayes import GaussianNB
        >>> class NaiveBayes(oz.Family):
        ...     name = "naive_bayes"
        ...     estimators = {"classification": GaussianNB}
        ...     def space(self, data):
        ...         return oz.Space(var_smoothing=oz.Float(1e-12, 1e-3, log=True))
        >>> NaiveBayes().estimator("classification")
        GaussianNB()

        After `oz.register(NaiveBayes())`, `oz.tune("naive_bayes", X, y)` searches that space.
    """

    name: str
    estimators: Mapping[str, EstimatorClass | tuple[EstimatorClass, ...]]
    preparation = Preparation()
    max_rows: int | None = None
    fit_growth = 1.2
    cheap_work = 0.0
    streams = False
    semi_supervised = False
    score_name = "score"
    takes_sparse = True
    aliases: Mapping[str, str] = {}
    target_units: tuple[str, ...] = ()
    threads: str | None = None
    seed = "random_state"
    needs: Mapping[str, ReadOnlyParams] = {}
    loss_names: LossNames | None = None
    safe_for_any_loss: KnownSettings | None = None
    starts_from_one = False
    portfolio: Portfolio = {}

    def space(self, data: DataProfile) -> Space:
        """The search space, in the estimator's own parameter names."""
        raise NotImplementedError(f"{type(self).__name__} must define space(data).")

    def space_for(self, data: DataProfile) -> Space:
        """`space`, less any parameters that the user's subclass does not take."""
        space = self.space(data)
        if self.claims(type(data.model)):
            return space
        return without(space, {name for name, _ in space.walk()} - self.settable(data.model))

    def first_trials(self, data: DataProfile) -> list[Params]:
        """Promising settings to try after the untuned model. Each moves to the nearest point of the space."""
        rows = max((rows for rows in self.portfolio if rows <= data.n_rows), default=0)
        return [self.in_units(setting, data) for setting in self.portfolio.get(rows, ())]

    def in_units(self, setting: ReadOnlyParams, data: DataProfile) -> Params:
        """A setting of the portfolio, for data of this size and scale."""
        return dict(setting)

    def suited_to(self, given: ReadOnlyParams) -> "Family":
        """The family, or a variant of it if what the user set calls for another preparation."""
        return self

    def needed_by(self, names: Iterable[str], given: ReadOnlyParams) -> Params:
        """What the parameters `names` need in order to work, where `given` leaves that open."""
        added: Params = {}
        for name in names:
            needs = self.needs.get(name, {})
            is_open = next(iter(needs), None) not in {*given, *added}
            if is_open and self.allows({**needs, **added, **given}):
                added |= {key: value for key, value in needs.items() if key not in given}
        return added

    def loss_params(self, loss: Loss, model: Estimator, given: ReadOnlyParams) -> Params:
        """What makes `model` train on `loss`. Nothing if it lacks that loss, or the user chose one."""
        names, safe = self.loss_names, self.safe_for_any_loss
        if safe is not None and not safe.cover(given):
            return {}
        if names is None or names.parameter in given or names.parameter not in self.parameter_names(model):
            return {}
        if loss.name in QUANTILES and {"monotone_constraints", "monotonic_cst"} & given.keys():
            return {}  # Resetting the leaves would break the constraints.
        return names.params(loss)

    def allows_target_scaling(self, fit_params: ReadOnlyParams) -> bool:
        """Whether none of these arguments of `fit` can be in the target's unit, as an offset is."""
        return (self.safe_for_any_loss or KnownSettings("")).cover(fit_params)

    def losses_of(self, model: Estimator, given: ReadOnlyParams) -> list[Loss]:
        """What a regressor trains on, for each of its outputs. Empty for the default, or a loss not known."""
        return self.loss_names.losses(given) if self.loss_names else []

    def usual_loss(self, y: np.ndarray) -> Loss | None:
        """The loss that the family's name stands for, if that is not its estimator's default."""
        return None

    def predicts_variance(self, given: ReadOnlyParams) -> bool:
        """Whether the regressor's `predict` gives a mean and a variance."""
        return False

    def takes_as_given(self, X: Table) -> bool:
        """Whether `X` is no table to this family, but sequences, images or strings that it reads itself."""
        return False

    def held_out_score(self, model: Estimator, X: Table) -> float:
        """For reduction: how well a fitted model suits prepared rows that it has not seen."""
        return float(model.score(X))

    def trainer(self, data: DataProfile) -> Trainer:
        """How the model is fitted. The plain trainer calls its `fit`."""
        return Trainer(self.owns)

    def is_cheap(self, model: Estimator, work: float) -> bool:
        """Whether any setting of `model` fits in about a second."""
        return work <= self.cheap_work

    def allows(self, params: ReadOnlyParams) -> bool:
        """Whether these values can go together; branches that cannot are dropped.

        `params` holds what is decided so far, including the user's values. A range stands for itself.
        """
        return True

    def settings(self, data: DataProfile) -> Params:
        """Housekeeping, such as silence and iteration bounds, for whatever the user left at its default."""
        return {}

    def settings_for(self, model: Estimator, settings: ReadOnlyParams, seed: int) -> Params:
        """What to set on `model`, from what `settings` gave."""
        known = self.parameter_names(model)
        return {name: value for name, value in {self.seed: seed, **settings}.items() if name in known}

    def assign(self, model: Estimator, params: ReadOnlyParams) -> Estimator:
        return model.set_params(**params)

    def defaults(self, data: DataProfile) -> Params:
        """Defaults that `get_params` hides. Setting them must leave the model unchanged."""
        return {}

    def default_position(self, data: DataProfile) -> Params:
        """Where in the space an automatic default, such as `gamma="scale"`, roughly lies."""
        return {}

    def complete(self, model: Estimator) -> Estimator:
        """`model` with any implicit inner estimator spelled out, so that its parameters can be set."""
        return model

    def parameter_names(self, model: Estimator) -> set[str]:
        """Every name that `model.set_params` really acts on."""
        return set(model.get_params(deep=True))

    def settable(self, model: Estimator) -> set[str]:
        """Every name that a space may hold."""
        return self.parameter_names(model) | ({SCALER} if self.scales else set())

    def fitted_params(self, model: Estimator) -> Params:
        """The parameters that a fitted model really used."""
        return dict(model.get_params(deep=True))

    def moved(self, model: Estimator) -> Params:
        """The parameters that are off their defaults. A keyword that no signature lists defaults to None."""
        defaults = declared_defaults(type(model))
        return {
            name: v for name, v in model.get_params(deep=False).items() if not same(v, defaults.get(name))
        }

    @property
    def scales(self) -> bool:
        """Whether the space may hold `SCALER`."""
        return "anomaly" in self.estimators

    @property
    def libraries(self) -> list[str]:
        """The modules that are imported only when the family is used."""
        entries = (entry for task in self.estimators for entry in self.classes(task))
        return sorted({entry.rpartition(".")[0] for entry in entries if isinstance(entry, str)})

    def classes(self, task: str) -> tuple[EstimatorClass, ...]:
        entry = self.estimators.get(task, ())
        return entry if isinstance(entry, tuple) else (entry,)

    def estimator_class(self, task: str) -> type:
        """The class that the family's name means for `task`."""
        entry = self.classes(task)[0]
        if isinstance(entry, str):
            module, _, name = entry.rpartition(".")
            return getattr(importlib.import_module(module), name)
        return entry

    def estimator(self, task: str) -> Estimator:
        """The default model for `task`."""
        return self.estimator_class(task)()

    def owns(self, model: Estimator) -> bool:
        """Whether `model` is the library's own class, whose `fit` no subclass has changed."""
        return self.claims(type(model))

    def claims(self, cls: type) -> bool:
        """Whether `cls` itself is one of the family's estimators."""
        return any(self._lists(cls, task) for task in self.estimators)

    def serves(self, model: Estimator, task: str) -> bool:
        """Whether `model` is one of the family's estimators for `task`, or derives from one."""
        return any(self._lists(cls, task) for cls in type(model).__mro__)

    def _lists(self, cls: type, task: str) -> bool:
        spelled = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        return any(
            entry in (cls, spelled, f"{cls.__module__}.{cls.__name__}") for entry in self.classes(task)
        )


def for_each(names: str, needs: ReadOnlyParams) -> dict[str, ReadOnlyParams]:
    """Entries of `needs` for several parameters, with spaces between their names."""
    return dict.fromkeys(names.split(), needs)


def spellings(**others: str) -> dict[str, str]:
    """An `aliases` table from `name="alias alias"` entries."""
    return {alias: name for name, aliases in others.items() for alias in aliases.split()}


def declared_defaults(cls: type) -> Params:
    """Every named constructor parameter of `cls` and its ancestors, with its default."""
    return dict(_declared_defaults(cls))


@functools.cache
def _declared_defaults(cls: type) -> Params:
    defaults: Params = {}
    for base in reversed(cls.__mro__[:-1]):
        if "__init__" in vars(base):
            _, *parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
            defaults |= {
                p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            }
    return defaults
