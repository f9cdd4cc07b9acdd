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
    on_bounds: tuple[str, ...]
    scale_error: str | None
    levels_used: int
    left_out: dict[str, int]  # how many levels, by reason

    def __post_init__(self) -> None:
        # The model file keeps them, so that no dose is ever proposed from a troubled fit.
        object.__setattr__(
            self, "model", self.model.model_copy(update={"problems": (*self.model.problems, *self.troubles)})
        )

    @property
    def troubles(self) -> list[str]:
        """What is wrong, each as the end of a sentence that begins "the fit"."""
        found = ["did not converge"] * (not self.converged) + [f"ended on a bound for {n}" for n in self.on_bounds]
        return found + ["is off by a constant factor"] * bool(self.scale_error)

    @property
    def warnings(self) -> list[str]:
        """What is wrong, and what to do about it."""
        found = ["The fit did not converge. Try other starting values or a simpler model."] * (not self.converged)
        if self.on_bounds:
            found.append(
                f"The fit ended on a bound for {', '.join(self.on_bounds)}, so the data did not set that value."
            )
        return found + ([self.scale_error] if self.scale_error else [])

    @property
    def status(self) -> str:
        """The outcome in plain words."""
        opening = [f"The {self.method} fit converged on {self.levels_used:,} levels."] * self.converged
        left_out = [f"Levels left out, {reason}: {count:,}." for reason, count in self.left_out.items() if count]
        return " ".join([*opening, *self.warnings, *left_out])


def scale_error(levels: Floats, at_start: Floats, fitted: Floats) -> str | None:
    """Wrong units show as a constant factor, either left in the fit or swallowed by its parameters."""
    for predicted, tolerated, what in (
        (fitted, 2, "the fitted model"),
        (at_start, 30, "the model file's own values"),
    ):
        usable = (levels > 0) & (predicted > 1e-100)
        ratio = float(np.median(levels[usable] / predicted[usable])) if usable.any() else 1.0
        if max(ratio, 1 / ratio) > tolerated:
            size = f"{ratio:,.1f} times" if ratio > 1 else f"1/{1 / ratio:,.1f} of"
            return (
                f"The levels are off by a constant factor: about {size} the prediction from {what}. "
                "Check the units of doses, levels and time, and the model's scale."
            )
    return None
