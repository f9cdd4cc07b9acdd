"""dA/dt = F + G, by adaptive Dormand-Prince steps between the exact solver's own events.

Each flow (elimination, absorption, exchange with a peripheral compartment) is multiplied by 1 + α·tanh z.
So |G| is at most α times the flows, what leaves one compartment enters another, and for α ≤ 1 no
flow runs out of an empty compartment.
"""

from math import exp, nan, sqrt

import numpy as np

from pkutils.arrays import Floats, Records
from pkutils.compiling import compiled
from pkutils.kinetics.modes import change_basis, decompose
from pkutils.kinetics.schedule import BOLUS, CLEAR, DEPOT, PAST, SAMPLE, START, STOP, SWITCH
from pkutils.kinetics.solver import C0, KA, left_from_past

ELIMINATION, ABSORPTION, SECOND, THIRD = range(4)  # flows
STATES = 5  # depot, central, two peripheral compartments, and the amount eliminated
_MOST_STEPS = 200_000  # in one interval; only absurd parameters need more

# Dormand and Prince's 5(4) pair: each stage's weights, its time, and the weights of the error estimate.
_WEIGHTS = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
_TIMES = _WEIGHTS.sum(axis=1)
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])

# α, the concentration and the time after dose at which their features are 0, and the model's scale
Shape = tuple[float, float, float, float]


@compiled
def multiplier(weights: Floats, flow: int, alpha: float, level: float, late: float) -> float:
    """`level` and `late` are concentration and time after dose, each mapped onto −1..1."""
    z = weights[flow, 0] + level * (weights[flow, 1] + level * weights[flow, 2]) + late * weights[flow, 3]
    return 1 + alpha * (1 - 2 / (exp(2 * z) + 1))


@compiled
def derivative(
    a: Floats, since: float, p: Floats, weights: Floats, shape: Shape, inflow: tuple[float, float], out: Floats
) -> None:
    alpha, usual_level, usual_time, scale = shape
    central = a[1] / p[1]
    level, late = 1 - 2 * usual_level / (abs(central) * scale + usual_level), 1 - 2 * usual_time / (since + usual_time)
    cleared = p[0] * central * multiplier(weights, ELIMINATION, alpha, level, late)
    absorbed = p[KA] * a[0] * multiplier(weights, ABSORPTION, alpha, level, late) if p[KA] else 0.0
    second = p[2] * (central - a[2] / p[3]) * multiplier(weights, SECOND, alpha, level, late) if p[2] else 0.0
    third = p[4] * (central - a[3] / p[5]) * multiplier(weights, THIRD, alpha, level, late) if p[4] else 0.0
    out[0], out[1] = inflow[0] - absorbed, inflow[1] + absorbed - cleared - second - third
    out[2], out[3], out[4] = second, third, cleared


@compiled
def _advance(
    work: Floats,
    span: float,
    since: float,
    h: float,
    p: Floats,
    weights: Floats,
    shape: Shape,
    inflow: tuple[float, float],
    tolerance: float,
) -> float:
    """Move the amounts in work[0] on by `span`, and return the next step size."""
    a, trial, slopes = work[0], work[1], work[2:]
    derivative(a, since, p, weights, shape, inflow, slopes[0])
    for _ in range(_MOST_STEPS):
        step = min(h, span)
        for stage in range(1, 7):
            for i in range(STATES):
                total = 0.0
                for earlier in range(stage):
                    total += _WEIGHTS[stage, earlier] * slopes[earlier, i]
                trial[i] = a[i] + step * total
            derivative(trial, since + step * _TIMES[stage], p, weights, shape, inflow, slopes[stage])
        floor, error = 1e-4 * (abs(trial[0]) + abs(trial[1]) + abs(trial[2]) + abs(trial[3])) + 1e-30, 0.0
        for i in range(STATES - 1):
            total = 0.0
            for stage in range(7):
                total += _ERROR[stage] * slopes[stage, i]
            error = max(
                error, abs(step * total) / (tolerance * (abs(trial[i]) + floor)), -trial[i] / (tolerance * floor)
            )
        if not error < np.inf:
            error = 1e6
        if error <= 1:
            for i in range(STATES):
                a[i], slopes[0, i] = max(trial[i], 0.0), slopes[6, i]
            span, since = span - step, since + step
            if span <= 0:
                return max(h, step)
        h = step * min(5.0, max(0.2, 0.9 / sqrt(sqrt(error + 1e-30))))
    a[1] = nan
    return h


@compiled
def integrate(
    steps: Records, parameters: Floats, weights: Floats, shape: Shape, tolerance: float, work: Floats, out: Floats
) -> None:
    """Write each sample's concentration and then its amounts. `weights` is regimes × flows × 4."""
    a, row, running = work[0], 0, 0
    clock = dosed = to_depot = to_central = 0.0
    h = shape[2] / 10
    for step in steps:
        action, size, oral = step["action"], step["size"], step["index"] == DEPOT
        if action == CLEAR:
            clock, dosed, to_depot, to_central, running, h = step["time"], step["time"], 0.0, 0.0, 0, shape[2] / 10
            for i in range(STATES):
                a[i] = 0.0
            continue
        if step["time"] > clock:
            h = _advance(
                work,
                step["time"] - clock,
                clock - dosed,
                h,
                parameters[row],
                weights[row],
                shape,
                (to_depot, to_central),
                tolerance,
            )
            clock = step["time"]
        if action == SWITCH:
            row = step["index"]
        elif action == SAMPLE:
            out[step["index"], 0] = shape[3] * a[1] / parameters[row, 1] + parameters[row, C0]
            for i in range(STATES):
                out[step["index"], 1 + i] = a[i]
        elif action == BOLUS:
            a[step["index"]], dosed = a[step["index"]] + size, clock
        elif action in (START, STOP):
            change, running = (size, running + 1) if action == START else (-size, running - 1)
            to_depot, to_central = (
                (to_depot + change * oral, to_central + change * (not oral)) if running else (0.0, 0.0)
            )
            dosed = clock if action == START else dosed
        elif action == PAST:
            _add_uncorrected(
                a, parameters[row], size * oral, size * (not oral), step["duration"], step["age"], step["period"]
            )


@compiled
def _add_uncorrected(
    a: Floats, p: Floats, oral: float, direct: float, duration: float, age: float, period: float
) -> None:
    rates, basis = decompose(p[0], p[1], p[2], p[3], p[4], p[5])
    depot, modes = left_from_past(
        rates, (basis[0][0], basis[1][0], basis[2][0]), p[KA], oral, direct, duration, age, period
    )
    plain = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    amounts = change_basis(modes, basis, (1.0, p[1] / p[3], p[1] / p[5]), plain, (1.0, 1.0, 1.0))
    a[0], a[1], a[2], a[3] = a[0] + depot, a[1] + amounts[0], a[2] + amounts[1], a[3] + amounts[2]
