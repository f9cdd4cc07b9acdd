"""Does a corrected model still answer to its PK parameters?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pkutils.arrays import Floats
from pkutils.comparison.corrections import Corrected
from pkutils.data import Events
from pkutils.kinetics import Model
from pkutils.kinetics.prediction import Predictor


def main_parameters(model: Model) -> list[str]:
    """The paper's CL, V and Q. A model with one compartment has no Q, and offers KA if it has that."""
    return ["CL", "V", *[str(name) for name in ("Q", "KA") if name in model.parameters][:1]]


def sensitivity(hybrid: Corrected, events: Events, parameters: Sequence[str], step: float) -> pd.DataFrame:
    """The mean of |changed − original| / original over the levels, for each parameter moved by ±step."""
    model = hybrid.baseline.model
    used = Predictor(model, events).loggable()

    def both(variant: Model) -> Floats:
        mechanistic = Predictor(variant, events)() + hybrid.baseline.epsilon
        return np.array([mechanistic, hybrid.predict(events, variant)])[:, used]

    original = both(model)
    changes = {
        (name, change): np.abs(both(model.scaled(name, 1 + change)) / original - 1).mean(axis=1)
        for name in parameters
        for change in (step, -step)
    }
    index = pd.MultiIndex.from_tuples(changes, names=["parameter", "change"])
    return pd.DataFrame(changes.values(), index, ["mechanistic", "constrained"])
