"""Simulated studies in which the fitted model is wrong in one known way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import wrightomega

from pkutils.arrays import Floats, Integers
from pkutils.data import Events, read_events
from pkutils.data.events import Source
from pkutils.kinetics import read_model, simulate

Fault = Literal["none", "covariate", "compartment", "saturation", "times"]
CL, V, INTERVAL, DOSES = 2.0, 20.0, 12.0, 3
OMEGA = {"CL": 0.25, "V": 0.2}

# What is fitted in every scenario: right but for the fault.
MODEL = read_model(
    {
        "compartments": 1,
        "route": "iv",
        "units": {"dose": "mg", "concentration": "mg/L"},
        "parameters": {"CL": {"value": CL, "omega": OMEGA["CL"]}, "V": {"value": V, "omega": OMEGA["V"]}},
        "error": {"log": 0.2},
    }
)


@dataclass(frozen=True)
class Scenario:
    """Three boluses 12 h apart, with levels at random times. At `size` 1 the fault is:

    covariate     X multiplies CL by e^(0.4·X), where X is standard normal
    compartment   a second compartment twice the size of the first
    saturation    clearance halves at 5 mg/L
    times         each sample was taken at a time that differs from the record, with an SD of 2 h
    """

    fault: Fault = "none"
    size: float = 1.0
    patients: int = 60
    levels: int = 4
    noise: float = 0.2
    doses: Sequence[float] = (50.0, 100.0, 200.0)
    variability: float = 1.0  # times OMEGA

    def simulate(self, seed: int) -> Events:
        random, count = np.random.default_rng(seed), self.patients
        people = pd.DataFrame({"ID": range(count), "X": random.normal(size=count), "Z": random.normal(size=count)})
        amounts = random.choice(self.doses, count)
        after = random.uniform(0.25, INTERVAL - 0.25, (count, self.levels))
        nth = random.integers(DOSES, size=after.shape)
        order = np.argsort(nth * INTERVAL + after)
        after, nth = np.take_along_axis(after, order, 1), np.take_along_axis(nth, order, 1)

        def table(hours_after: Floats) -> pd.DataFrame:
            samples = people.loc[people.index.repeat(self.levels)].assign(TIME=(nth * INTERVAL + hours_after).ravel())
            doses = people.assign(TIME=0.0, AMT=amounts, II=INTERVAL, ADDL=DOSES - 1)
            return (
                pd.concat([doses, samples], ignore_index=True)
                .assign(DV=np.nan)
                .sort_values(["ID", "TIME"], kind="stable")
            )

        cl, v = (
            typical * np.exp(self.variability * OMEGA[name] * random.normal(size=count))
            for name, typical in (("CL", CL), ("V", V))
        )
        true_after = np.clip(
            after + 2 * self.size * (self.fault == "times") * random.normal(size=after.shape), 0.01, INTERVAL - 0.01
        )
        if self.fault == "saturation":
            exact = _saturable(amounts / v, cl / v, self.size, nth, true_after).ravel()
        else:
            rows = table(true_after)
            cl = cl * np.exp(0.4 * self.size * (self.fault == "covariate") * people.X.to_numpy())
            own = rows.assign(OWN_CL=cl[rows.ID], OWN_V=v[rows.ID])
            exact = simulate(self._linear_truth(), own).DV.set_axis(rows.index[rows.AMT.isna()]).sort_index().to_numpy()
        events = read_events(table(after), covariates=["X", "Z"]).with_levels(
            exact * np.exp(self.noise * random.normal(size=exact.shape))
        )
        source = Source(f"study {seed}", "simulated", "a simulated drug", headers=events.source.headers)
        return replace(events, source=source, units={"TIME": "h", "AMT": "mg", "DV": "mg/L"})

    def _linear_truth(self) -> dict[str, object]:
        second = {"Q": 10.0, "V2": 2 * V * self.size} if self.fault == "compartment" else {}
        effects = [
            {"parameter": p, "covariate": f"OWN_{p}", "form": "power", "reference": 1, "value": 1} for p in ("CL", "V")
        ]
        return {
            "compartments": 1 + bool(second),
            "route": "iv",
            "parameters": {"CL": 1, "V": 1} | second,
            "effects": effects,
        }


def saturable_clearance(concentration: Floats, size: float) -> Floats:
    """Michaelis-Menten, scaled to equal CL at 5 mg/L whatever the size."""
    return CL * (1 + size) / (1 + size * concentration / 5)


def _saturable(jump: Floats, rate: Floats, size: float, nth: Integers, after: Floats) -> Floats:
    """The closed form C = Km·W(C₀/Km · e^((C₀ − Vmax·t/V)/Km)), which owes nothing to our ODE solver."""
    km = 5 / size

    def decayed(start: Floats, hours: Floats | float) -> Floats:
        return km * wrightomega(np.log(start / km) + start / km - (1 + size) * rate[:, None] * hours).real

    peaks = [jump[:, None]]
    for _ in range(DOSES - 1):
        peaks.append(decayed(peaks[-1], INTERVAL) + jump[:, None])
    return decayed(np.take_along_axis(np.hstack(peaks), nth, 1), after)
