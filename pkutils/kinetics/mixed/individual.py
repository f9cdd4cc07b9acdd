"""One patient: predictions at any random effects η, their derivatives, and the most probable η.

Derivatives are differences of the one exact solver. With a step of 10⁻⁴ on the log scale the first
are good to about 10⁻⁹, which is far below anything that the data can tell.
"""

from math import exp, inf, isnan, log, nan, sqrt

from pkutils.arrays import Floats
from pkutils.compiling import helper
from pkutils.kinetics.mixed.algebra import factorise, solve_with
from pkutils.kinetics.mixed.layout import Cohort, Population, Work
from pkutils.kinetics.mixed.likelihood import loss, slope_and_weight
from pkutils.kinetics.schedule import DUR, LAG, F, schedule
from pkutils.kinetics.solver import solve

STEPS, FIRST_MOMENT, END_MOMENT, FIRST_REGIME, END_REGIME, FIRST_SAMPLE, EFFECTS = range(7)  # of Work.sizes
HERE, SPARE, AHEAD = range(3)  # of Work.values
SLOPE, BEND, WEIGHT, WEIGHT_SLOPE = range(4)  # of Work.terms
PRIOR, INFORMATION, HESSIAN, INVERSE = range(4)  # of Work.matrices
GRADIENT, STEP, TRIAL, ADJOINT, SPREAD = range(5)  # of Work.vectors

_H = 1e-4
_UP = exp(_H)
_NEAR, _THERE = 0.1, 1e-8  # squared Newton decrements: where the exact Hessian pays, and where to stop


@helper
def enter(c: Cohort, p: Population, w: Work, patient: int) -> int:
    """Point the workspace at a patient, and return their number of samples."""
    sizes, spans = w.sizes, c.spans
    sizes[STEPS], sizes[FIRST_MOMENT], sizes[END_MOMENT] = 0, spans[patient, 0], spans[patient + 1, 0]
    sizes[FIRST_REGIME], sizes[END_REGIME], sizes[FIRST_SAMPLE] = (
        spans[patient, 1],
        spans[patient + 1, 1],
        spans[patient, 2],
    )
    occasions = 0
    for regime in range(sizes[FIRST_REGIME], sizes[END_REGIME]):
        occasions = max(occasions, c.occasion[regime] + 1)
    sizes[EFFECTS] = c.between + c.within * occasions
    for a in range(sizes[EFFECTS]):
        for b in range(sizes[EFFECTS]):
            if max(a, b) < c.between:
                w.matrices[PRIOR, a, b] = p.precision[a, b]
            else:
                w.matrices[PRIOR, a, b] = p.within_precision[(a - c.between) % c.within] if a == b else 0.0
    return spans[patient + 1, 2] - spans[patient, 2]


@helper
def _move(c: Cohort, w: Work, parameters: Floats, direction: int, factor: float) -> None:
    effects, occasion, listed = w.sizes[EFFECTS], -1, direction
    if direction >= effects:
        listed = c.between + c.within + direction - effects
    elif direction >= c.between:
        occasion, listed = (direction - c.between) // c.within, c.between + (direction - c.between) % c.within
    for regime in range(w.sizes[FIRST_REGIME], w.sizes[END_REGIME]):
        weight = c.extra_weights[regime, direction - effects] if direction >= effects else 1.0
        if occasion < 0 or occasion == c.occasion[regime]:
            parameters[regime, c.columns[listed]] *= factor if weight == 1 else factor**weight


@helper
def _copy(w: Work, source: Floats, copy: Floats) -> None:
    for regime in range(w.sizes[FIRST_REGIME], w.sizes[END_REGIME]):
        for column in range(source.shape[1]):
            copy[regime, column] = source[regime, column]


@helper
def _solve(c: Cohort, w: Work, parameters: Floats, row: int, count: int) -> None:
    """Predictions into a row of `values`. The first `count` go onto the scale of the residual error."""
    sizes, values = w.sizes, w.values[row]
    stale = sizes[STEPS] <= 0
    for regime in range(sizes[FIRST_REGIME], sizes[END_REGIME]):
        for column in (LAG, F, DUR):
            stale = stale or w.scheduled[regime, column] != parameters[regime, column]
            w.scheduled[regime, column] = parameters[regime, column]
    if stale:
        moments = c.moments[sizes[FIRST_MOMENT] : sizes[END_MOMENT]]
        sizes[STEPS] = schedule(moments, c.regime, c.target, parameters, c.reach, c.backward, w.steps)
    if sizes[STEPS] < 0:
        for sample in range(len(values)):
            values[sample] = nan
    solve(w.steps[: max(sizes[STEPS], 0)], parameters, c.scale, values)
    if c.logged:
        for sample in range(count):
            values[sample] = log(values[sample] + c.samples[sizes[FIRST_SAMPLE] + sample, 2])


@helper
def deviance(c: Cohort, p: Population, w: Work, eta: Floats, count: int) -> float:
    """−2 log of the likelihood of the first `count` levels times the prior. Leaves the predictions in HERE."""
    _copy(w, p.parameters, w.individual)
    total = 0.0
    for a in range(w.sizes[EFFECTS]):
        _move(c, w, w.individual, a, exp(eta[a]))
        for b in range(w.sizes[EFFECTS]):
            total += eta[a] * w.matrices[PRIOR, a, b] * eta[b]
    _solve(c, w, w.individual, HERE, count)
    for sample in range(count):
        level, censoring, additive = observation(c, p, w, sample)
        if not isnan(level):
            f = w.values[HERE, sample]
            total += loss(level, censoring, additive + p.proportional * f * f, f)
    return inf if isnan(total) else total


@helper
def observation(c: Cohort, p: Population, w: Work, sample: int) -> tuple[float, float, float]:
    """The level, its censoring and its additive variance."""
    at = w.sizes[FIRST_SAMPLE] + sample
    return c.samples[at, 0], c.samples[at, 1], p.additive or c.samples[at, 2] ** 2


@helper
def _solve_moved(c: Cohort, w: Work, direction: int, factor: float, other: int, row: int, count: int) -> None:
    _copy(w, w.individual, w.moved)
    _move(c, w, w.moved, direction, factor)
    if other >= 0:
        _move(c, w, w.moved, other, factor)
    _solve(c, w, w.moved, row, count)


@helper
def differentiate(c: Cohort, w: Work, first: int, end: int, count: int, shown: int, second: bool) -> None:
    """Slopes of the first `shown` predictions in some directions, at the η that `deviance` last saw.

    With `second`, they are central differences, and come with their derivatives in each random effect.
    """
    values = w.values
    for d in range(first, end):
        ahead, behind = AHEAD + 2 * d, AHEAD + 2 * d + 1
        _solve_moved(c, w, d, _UP, -1, ahead, count)
        if not second:
            for s in range(shown):
                w.slopes[d, s] = (values[ahead, s] - values[HERE, s]) / _H
            continue
        _solve_moved(c, w, d, 1 / _UP, -1, behind, count)
        for s in range(shown):
            w.slopes[d, s] = (values[ahead, s] - values[behind, s]) / (2 * _H)
        for a in range(min(d + 1, w.sizes[EFFECTS])):
            if a != d:
                _solve_moved(c, w, d, _UP, a, SPARE, count)
            for s in range(shown):
                if a == d:
                    bend = values[ahead, s] - 2 * values[HERE, s] + values[behind, s]
                else:
                    bend = values[SPARE, s] - values[ahead, s] - values[AHEAD + 2 * a, s] + values[HERE, s]
                w.bends[a, d, s] = bend / _H**2
                if d < w.sizes[EFFECTS]:
                    w.bends[d, a, s] = bend / _H**2


@helper
def _curvature(c: Cohort, p: Population, w: Work, eta: Floats, count: int, second: bool) -> bool:
    """Half the deviance's gradient, and the factors of the information and (with `second`) half its Hessian.

    Returns whether that Hessian is positive definite.
    """
    effects, m, terms = w.sizes[EFFECTS], w.matrices, w.terms
    for s in range(count):
        level, censoring, additive = observation(c, p, w, s)
        terms[s, SLOPE] = terms[s, BEND] = terms[s, WEIGHT] = terms[s, WEIGHT_SLOPE] = 0.0
        if isnan(level):
            continue
        f = w.values[HERE, s]
        terms[s, SLOPE], terms[s, WEIGHT] = slope_and_weight(level, censoring, additive, p.proportional, f)
        if second:
            h = 1e-5 * sqrt(additive + p.proportional * f * f)
            up = slope_and_weight(level, censoring, additive, p.proportional, f + h)
            down = slope_and_weight(level, censoring, additive, p.proportional, f - h)
            terms[s, BEND], terms[s, WEIGHT_SLOPE] = (up[0] - down[0]) / (2 * h), (up[1] - down[1]) / (2 * h)
    for a in range(effects):
        gradient = 0.0
        for b in range(effects):
            gradient += m[PRIOR, a, b] * eta[b]
        for s in range(count):
            gradient += terms[s, SLOPE] * w.slopes[a, s] / 2
        w.vectors[GRADIENT, a] = gradient
        for b in range(a + 1):
            information = hessian = m[PRIOR, a, b]
            for s in range(count):
                both = w.slopes[a, s] * w.slopes[b, s]
                information += terms[s, WEIGHT] * both
                if second:
                    hessian += (terms[s, BEND] * both + terms[s, SLOPE] * w.bends[a, b, s]) / 2
            m[INFORMATION, a, b], m[HESSIAN, a, b] = information, hessian
    if not factorise(m[INFORMATION], effects):  # overflow far from the data: let the prior point the way
        for a in range(effects):
            for b in range(a + 1):
                m[INFORMATION, a, b] = m[PRIOR, a, b]
        factorise(m[INFORMATION], effects)
    return second and factorise(m[HESSIAN], effects)


@helper
def find_mode(c: Cohort, p: Population, w: Work, eta: Floats, count: int, shown: int, near: bool) -> tuple[float, bool]:
    """Move η to the posterior mode given the first `count` levels, by Fisher scoring and then Newton's method.

    The workspace is left with every derivative there, and in STEP what little remains to go.
    Returns the deviance, and whether HESSIAN holds a factor.
    """
    effects, step, trial = w.sizes[EFFECTS], w.vectors[STEP], w.vectors[TRIAL]
    value, exact, stuck = deviance(c, p, w, eta, count), False, False
    for iteration in range(101):
        near = near or iteration >= 50
        differentiate(c, w, 0, effects, count, shown, near)
        exact = _curvature(c, p, w, eta, count, near)
        for a in range(effects):
            step[a] = -w.vectors[GRADIENT, a]
        solve_with(w.matrices[HESSIAN if exact else INFORMATION], effects, step)
        decrement = longest = 0.0
        for a in range(effects):
            decrement, longest = decrement - step[a] * w.vectors[GRADIENT, a], max(longest, abs(step[a]))
        if near and decrement < _THERE:
            break
        if stuck or iteration == 100:
            for a in range(effects):
                step[a] = 0.0
            break
        length, tried = min(1.0, 1 / longest), inf
        for _ in range(12):
            for a in range(effects):
                trial[a] = eta[a] + length * step[a]
            tried = deviance(c, p, w, trial, count)
            if tried <= value - 0.2 * length * decrement:
                break
            length /= 3
        if tried < value:
            stuck = near and value - tried < 1e-10
            value = tried
            for a in range(effects):
                eta[a] = trial[a]
        else:  # a kink, such as a lag time passing a sample, or slopes too rough this near the mode
            stuck = near
            deviance(c, p, w, eta, count)
        near = near or decrement < _NEAR or not tried < inf or length < 1e-3
    return value, exact


@helper
def best_start(c: Cohort, p: Population, w: Work, starts: Floats, count: int, eta: Floats) -> None:
    lowest = inf
    for start in range(len(starts)):
        value = deviance(c, p, w, starts[start], count)
        if value < lowest or start == 0:
            lowest = value
            for a in range(len(eta)):
                eta[a] = starts[start, a]
