"""What the forecast would be under other assumptions, without solving the model again.

Around the MAP curve, log levels are linear in η, so a Kalman filter gives the forecast in closed form.
A variant is four numbers:

    flatten   multiplies Ω, so that levels pull harder against the prior
    shared    the share of residual variance that lingers from one level to the next
    memory    the time over which that part fades
    drift     the time over which the patient's own η fades, so that old levels count for less
"""

from math import exp, isnan, log, sqrt
from typing import NamedTuple

import numpy as np

from pkutils.arrays import Floats
from pkutils.compiling import helper
from pkutils.kinetics.mixed import individual as one
from pkutils.kinetics.mixed.layout import Cohort, Layout, Population, Work


class Filter(NamedTuple):
    variants: Floats
    gaps: Floats  # since the sample before; infinite after a reset
    prior: Floats
    state: Floats  # the mean, the loading and the gain; the last entry of each is the lingering residual
    covariance: Floats


def make_filter(layout: Layout, variants: Floats) -> Filter:
    events, size = layout.predictor.events, layout.width + 1
    rows = events.sample_rows[layout.order]
    same_episode = np.diff(np.cumsum(events.records["resets"])[rows], prepend=0) == 0
    gaps = np.where(same_episode, np.diff(events.records["time"][rows], prepend=0), np.inf)
    return Filter(
        np.array(variants, float), gaps, layout.prior_covariance(), np.zeros((3, size)), np.zeros((size, size))
    )


@helper
def refiltered(
    c: Cohort, p: Population, w: Work, f: Filter, variant: int, eta: Floats, known: int, target: int
) -> float:
    """The shift in the log forecast of sample `target`, with the workspace at the mode for `known` samples."""
    flatten, shared, memory, drift = (
        f.variants[variant, 0],
        f.variants[variant, 1],
        f.variants[variant, 2],
        f.variants[variant, 3],
    )
    k, mean, loading, gain, covariance = w.sizes[one.EFFECTS], f.state[0], f.state[1], f.state[2], f.covariance
    for a in range(k + 1):
        mean[a] = 0.0
        for b in range(k + 1):
            covariance[a, b] = flatten * f.prior[a, b] if max(a, b) < k else shared * (a == b)
    for s in range(target + 1):
        gap = f.gaps[w.sizes[one.FIRST_SAMPLE] + s]
        lingers, stays = exp(-gap / memory), exp(-min(gap / drift, 1.0)) if drift < np.inf else 1.0
        for a in range(k + 1):
            mean[a] *= stays if a < k else lingers
            for b in range(k + 1):
                kept = (stays if a < k else lingers) * (stays if b < k else lingers)
                fresh = flatten * f.prior[a, b] if max(a, b) < k else shared * (a == b)
                covariance[a, b] = kept * covariance[a, b] + (1 - kept) * fresh

        level, censoring, _ = one.observation(c, p, w, s)
        value, on_log_scale = w.values[one.HERE, s], c.logged and s < known
        if not (on_log_scale or value > 0) or (
            s < target and (s >= known or isnan(level) or not (c.logged or level > 0))
        ):
            if s == target:
                return 0.0
            continue
        variance = p.additive if c.logged else p.additive / value**2 + p.proportional + 1e-12
        expected = at_mode = 0.0
        for a in range(k + 1):
            loading[a] = sqrt(variance) if a == k else w.slopes[a, s] / (1.0 if on_log_scale else value)
            expected += loading[a] * mean[a]
            at_mode += loading[a] * eta[a] if a < k else 0.0
        if s == target:
            return 0.0 if isnan(expected - at_mode) else min(max(expected - at_mode, -2.0), 2.0)

        residual = 0.0 if censoring else level - value if c.logged else log(level / value)
        total = (1 - shared) * variance
        for a in range(k + 1):
            gain[a] = 0.0
            for b in range(k + 1):
                gain[a] += covariance[a, b] * loading[b]
            total += gain[a] * loading[a]
        for a in range(k + 1):
            mean[a] += gain[a] * (residual + at_mode - expected) / total
            for b in range(k + 1):
                covariance[a, b] -= gain[a] * gain[b] / total
    return 0.0
