"""What a fit returns, and the plain-words warnings that every kind of fit shares."""

from dataclasses import dataclass

import numpy as np

from pkutils.arrays import Floats
from pkutils.kinetics.model import Model


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model and how far to trust it."""

    model: Model
    method: str
    objective: float
    converged: bool
    warnings: tuple[str, ...]
    levels_used: int
    left_out: dict[str, int]  # how many levels, by reason

    @property
    def status(self) -> str:
        """The outcome in plain words."""
        left_out = [f"Left out: {count:,} {reason}." for reason, count in self.left_out.items() if count]
        opening = [f"The {self.method} fit converged on {self.levels_used:,} levels."] if self.converged else []
        return " ".join([*opening, *self.warnings, *left_out])


def convergence_warnings(converged: bool, on_bounds: list[str]) -> list[str]:
    warnings = [] if converged else ["The fit did not converge. Try other starting values or a simpler model."]
    if on_bounds:
        warnings.append(
            f"The fit ended on a bound for {', '.join(on_bounds)}: the bound set the value, and the data did not."
        )
    return warnings


def scale_warnings(levels: Floats, at_start: Floats, fitted: Floats) -> list[str]:
    """Wrong units show as a constant factor, either left in the fit or swallowed by its parameters."""
    for predicted, tolerated, what in ((fitted, 2, "the fitted model"), (at_start, 30, "the model file's own values")):
        usable = (levels > 0) & (predicted > 0)
        ratio = float(np.median(levels[usable] / predicted[usable])) if usable.any() else 1.0
        if max(ratio, 1 / ratio) > tolerated:
            size = f"{ratio:,.1f} times" if ratio > 1 else f"1/{1 / ratio:,.1f} of"
            return [
                f"The levels are off by a constant factor: about {size} the prediction from {what}. "
                "Check the units of doses, levels and time, and the model's scale."
            ]
    return []
