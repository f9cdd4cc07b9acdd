"""A model's free typical values and covariate effects as one vector for an optimiser."""

import numpy as np

from pkutils.arrays import Floats
from pkutils.kinetics.design import typical_values
from pkutils.kinetics.model import COLUMN, MAY_BE_ZERO, Estimable, Model
from pkutils.kinetics.prediction import Predictor

_REACH = np.log(1e4)  # without bounds of its own, a number may change its parameter 10,000-fold


class FixedEffects:
    """Coordinates in which a step of 1 is a large but sensible change.

    Typical values and factors are logged. LAG and C0, which may be 0, are linear in a natural unit,
    and a slope is scaled by the spread of its covariate.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.predictor, model = predictor, predictor.model
        self._parameters = [name for name, parameter in model.parameters.items() if not parameter.fixed]
        self._effects = [position for position, effect in enumerate(model.effects) if not effect.fixed]
        self._columns = np.array([COLUMN[name] for name in self._parameters], int)
        self.names = self._parameters + [model.effects[position].name for position in self._effects]

        free: list[Estimable] = [model.parameters[name] for name in self._parameters]
        free += [model.effects[position] for position in self._effects]
        factors = np.array([model.effects[position].form == "factor" for position in self._effects], bool)
        self._logged = np.append([name not in MAY_BE_ZERO for name in self._parameters], factors).astype(bool)
        terms = predictor.designs[0].matrix[:, self._effects]
        spread = np.maximum(np.sqrt((terms**2).mean(axis=0)), 1e-3)
        units = [self._natural_unit(name) for name in self._parameters]
        self._unit = np.append(units, np.where(factors, 1.0, 1 / np.maximum(spread, 1.0)))

        self.start = self._coordinates(np.array([item.value for item in free], float))
        reach = np.full(len(free), _REACH)
        floor = np.where(~self._logged & (np.arange(len(free)) < len(self._parameters)), 0.0, -np.inf)
        reach[floor == 0] = 1e3
        lower = self._coordinates(np.array([item.lower for item in free], float))
        upper = self._coordinates(np.array([item.upper for item in free], float))
        self.lower = np.maximum(np.where(np.isfinite(lower), lower, self.start - reach), floor)
        self.upper = np.where(np.isfinite(upper), upper, self.start + reach)

    def _natural_unit(self, name: str) -> float:
        if name not in MAY_BE_ZERO:
            return 1.0
        events = self.predictor.events
        seen = events.time_after_dose if name == "LAG" else events.levels
        return 0.1 * float(np.median(seen[seen > 0])) if (seen > 0).any() else 1.0

    def _coordinates(self, numbers: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self._logged, np.log(numbers), numbers / self._unit)

    def numbers(self, x: Floats) -> Floats:
        """The numbers as the model file writes them."""
        return np.where(self._logged, np.exp(x * self._logged), x * self._unit)

    def split(self, x: Floats) -> tuple[Floats, Floats]:
        """The typical values and the coefficients that the predictor takes."""
        values, coefficients, count = (
            self.predictor.values.copy(),
            self.predictor.coefficients.copy(),
            len(self._columns),
        )
        values[self._columns] = self.numbers(x)[:count]
        coefficients[self._effects] = (x * self._unit)[count:]
        return values, coefficients

    def on_bounds(self, x: Floats) -> tuple[str, ...]:
        touching = np.minimum(x - self.lower, self.upper - x) < 1e-3
        return tuple(name for name, touches in zip(self.names, touching, strict=True) if touches)

    def model(self, x: Floats) -> Model:
        """The model at `x`, which remembers its training patients' typical covariates."""
        model, numbers = self.predictor.model, iter(self.numbers(x).tolist())

        def moved(item: Estimable) -> Estimable:
            lower, upper = (
                (-np.inf if item.lower is None else item.lower),
                (np.inf if item.upper is None else item.upper),
            )
            return item if item.fixed else item.model_copy(update={"value": min(max(next(numbers), lower), upper)})

        return model.replace(
            parameters={name: moved(parameter) for name, parameter in model.parameters.items()},
            effects=[moved(effect) for effect in model.effects],
            typical=typical_values(model, self.predictor.events),
        )
