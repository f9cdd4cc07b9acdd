"""The exact solver. Between two steps the system is linear, so each mode has a closed form:

    y(t) = y(0)·e^(−λt) + u·[ r·(1 − e^(−λt))/λ + g·(e^(−KA·t) − e^(−λt))/(λ − KA) ]

where u is the mode's share of the central compartment, r the sum of the infusion rates, and g is
KA·depot(0) less the rate into the depot. Nothing here allocates memory.
"""

from math import exp, expm1

from pkutils.arrays import Floats, Records
from pkutils.compiling import compiled, helper
from pkutils.kinetics.model import COLUMN
from pkutils.kinetics.modes import Triple, change_basis, decompose, dot, mix
from pkutils.kinetics.schedule import BOLUS, CLEAR, DEPOT, PAST, SAMPLE, START, STOP, SWITCH

KA, C0 = COLUMN["KA"], COLUMN["C0"]
_EMPTY = (0.0, 0.0, 0.0)
_ROUNDING = 4e-16

# Over one span of time: what is left of a unit amount, and what a unit rate and a unit g have added.
Span = tuple[Triple, Triple, Triple, Triple]  # for the depot, then each mode


@helper
def _between(rate: float, left: float, other_rate: float, other_left: float, span: float) -> float:
    """(e^(−a·t) − e^(−b·t)) / (b − a), and its limit as b nears a."""
    gap = other_rate - rate
    if abs(gap * span) > 1e-2:
        return (left - other_left) / gap
    return left * (span if gap == 0 else -expm1(-gap * span) / gap)


@helper
def _mode_over(rate: float, ka: float, depot_left: float, span: float) -> Triple:
    if rate == 0:
        return _EMPTY
    left = exp(-rate * span)
    absorbed = _between(ka, depot_left, rate, left, span) if ka > 0 else 0.0
    return left, _between(0.0, 1.0, rate, left, span), absorbed


@helper
def _over(rates: Triple, ka: float, span: float) -> Span:
    depot = _mode_over(ka, 0.0, 0.0, span)
    return (
        depot,
        _mode_over(rates[0], ka, depot[0], span),
        _mode_over(rates[1], ka, depot[0], span),
        _mode_over(rates[2], ka, depot[0], span),
    )


@helper
def _advance(
    depot: float, modes: Triple, share: Triple, ka: float, span: Span, to_depot: float, to_central: float
) -> tuple[float, Triple]:
    rate, g = to_depot + to_central, ka * depot - to_depot
    return depot * span[0][0] + to_depot * span[0][1], (
        dot(span[1], (modes[0], share[0] * rate, share[0] * g)),
        dot(span[2], (modes[1], share[1] * rate, share[1] * g)),
        dot(span[3], (modes[2], share[2] * rate, share[2] * g)),
    )


@helper
def _endless(left: float, rate: float, over_period: Triple) -> float:
    """left / (1 − e^(−λ·period)): the sum over an endless run of doses."""
    return left / (rate * over_period[1]) if rate > 0 else 0.0


@helper
def left_from_past(
    rates: Triple,
    share: Triple,
    ka: float,
    to_depot: float,
    to_central: float,
    duration: float,
    age: float,
    period: float,
) -> tuple[float, Triple]:
    """What is left of earlier input. The inputs are rates, or amounts where `duration` is 0."""
    if duration > 0:
        depot, modes = _advance(0.0, _EMPTY, share, ka, _over(rates, ka, duration), to_depot, to_central)
    else:
        depot, modes = to_depot, mix(0.0, _EMPTY, to_central, share)
    if age > 0:
        depot, modes = _advance(depot, modes, share, ka, _over(rates, ka, age), 0.0, 0.0)
    if period == 0:
        return depot, modes
    span = _over(rates, ka, period)
    depot = _endless(depot, ka, span[0])
    modes = mix(1.0, modes, 1.0, _advance(depot, _EMPTY, share, ka, span, 0.0, 0.0)[1])
    return depot, (
        _endless(modes[0], rates[0], span[1]),
        _endless(modes[1], rates[1], span[2]),
        _endless(modes[2], rates[2], span[3]),
    )


@compiled
def solve(steps: Records, parameters: Floats, scale: float, concentrations: Floats) -> None:
    """Take the steps, and write each sample's concentration. KA is 0 where there is no depot."""
    clock = depot = to_depot = to_central = ka = per_amount = offset = 0.0
    modes = rates = share = _EMPTY
    basis, volume_ratios = (_EMPTY, _EMPTY, _EMPTY), (1.0, 1.0, 1.0)
    span, span_length = (_EMPTY, _EMPTY, _EMPTY, _EMPTY), -1.0
    running = 0
    for step in steps:
        action, size = step["action"], step["size"]
        if action == CLEAR:
            clock, depot, modes, to_depot, to_central, running = step["time"], 0.0, _EMPTY, 0.0, 0.0, 0
            continue
        elapsed = step["time"] - clock
        if elapsed > 0:
            if abs(elapsed - span_length) > _ROUNDING * abs(clock):  # regular dosing reuses its exponentials
                span, span_length = _over(rates, ka, elapsed), elapsed
            depot, modes = _advance(depot, modes, share, ka, span, to_depot, to_central)
            clock = step["time"]

        if action == SAMPLE:
            concentrations[step["index"]] = max(dot(share, modes), 0.0) * per_amount + offset
            continue
        if action == SWITCH:
            row = step["index"]
            v, v2, v3 = parameters[row, 1], parameters[row, 3], parameters[row, 5]
            rates, new_basis = decompose(parameters[row, 0], v, parameters[row, 2], v2, parameters[row, 4], v3)
            ratios = (1.0, v / v2, v / v3)
            if dot(modes, modes) != 0:
                modes = change_basis(modes, basis, volume_ratios, new_basis, ratios)
            basis, volume_ratios, span_length = new_basis, ratios, -1.0
            share = basis[0][0], basis[1][0], basis[2][0]
            ka, per_amount, offset = parameters[row, KA], scale / v, parameters[row, C0]
            continue

        oral, direct = (size, 0.0) if step["index"] == DEPOT else (0.0, size)
        if action == BOLUS:
            depot, modes = depot + oral, mix(1.0, modes, direct, share)
        elif action == START:
            to_depot, to_central, running = to_depot + oral, to_central + direct, running + 1
        elif action == STOP:
            running -= 1  # counted, so that rounding leaves no trickle once all have stopped
            to_depot, to_central = (to_depot - oral, to_central - direct) if running else (0.0, 0.0)
        elif action == PAST:
            in_depot, in_modes = left_from_past(
                rates, share, ka, oral, direct, step["duration"], step["age"], step["period"]
            )
            depot, modes = depot + in_depot, mix(1.0, modes, 1.0, in_modes)
