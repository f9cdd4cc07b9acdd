import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import pkutils as pk
from pkutils.data import DATASETS
from tests.helpers import frame, model

VARIED = model(parameters={"CL": {"value": 1, "omega": 0.5}}, error={"log": 0.2})
PATIENT = frame("ID TIME AMT DV / 1 0 100 . / 1 12 . 1.9 / 1 12 100 . / 1 20 . 3.1")
COLUMNS = ["FORECAST", "LOWER", "UPPER"]


def curve(eta, times):
    return sum(5 * np.exp(-np.exp(eta) / 20 * (times - dose)) * (times > dose) for dose in (0, 12))


def deviance(eta, times, levels):
    return (
        sum((np.log(level / curve(eta, time)) / 0.2) ** 2 for time, level in zip(times, levels, strict=True))
        + (eta / 0.5) ** 2
    )


def test_matches_scipys_map_estimate():
    mode = optimize.minimize_scalar(deviance, args=([12], [1.9])).x
    assert pk.forecast(VARIED, PATIENT).FORECAST.tolist() == pytest.approx([curve(0, 12), curve(mode, 20)], rel=1e-5)


@pytest.mark.parametrize("name", ["phenobarbital", "quinidine"])
def test_a_forecast_sees_no_later_level_or_covariate(name):
    table = DATASETS[name].load()
    fitted = pk.fit(name, table).model
    covariate, nth = fitted.covariates[0], table.DV.notna().groupby(table.ID).cumsum()
    table[covariate] = table[covariate].mask((table.ID % 3 == 0) & (nth < 1))
    second_time = table.TIME.where(nth >= 2).groupby(table.ID).transform("first")
    changed = table.assign(
        DV=table.DV.mask(nth >= 2, 3 * table.DV), **{covariate: table[covariate].mask(second_time < table.TIME, 9.0)}
    )
    before, after = pk.forecast(fitted, table), pk.forecast(fitted, changed)
    early = before.groupby("ID").cumcount() < 2
    pd.testing.assert_frame_equal(before[early][COLUMNS], after[early][COLUMNS], check_exact=True)
    assert (before.FORECAST != after.FORECAST)[~early].all()
    first = before.groupby("ID").cumcount() == 0
    np.testing.assert_allclose(before.FORECAST[first], before.PRED[first])


def test_levels_at_one_instant_do_not_see_each_other():
    table = pk.forecast(VARIED, frame("ID TIME AMT DV / 1 0 100 . / 1 12 . 1 / 1 12 . 1.1 / 1 13 . <0.5 / 1 14 . ."))
    assert table.FORECAST[0] == table.FORECAST[1]
    assert table.FORECAST[3] / table.PRED[3] < table.FORECAST[2] / table.PRED[2] < 1


def test_intervals_cover_simulated_levels_and_narrow():
    fitted, newborns = pk.fit("phenobarbital", "phenobarbital").model, DATASETS["phenobarbital"].load()
    events = pk.read_events(pd.concat(newborns.assign(ID=newborns.ID + 100 * copy) for copy in range(20)))
    table = pk.forecast(fitted, events.with_levels(pk.simulate(fitted, events).DV))
    later = table.ID.duplicated()
    assert table.DV.between(table.LOWER, table.UPPER).groupby(later).mean().tolist() == pytest.approx(
        [0.9, 0.9], abs=0.025
    )
    assert (table.UPPER / table.LOWER).groupby(later).median().is_monotonic_decreasing


def test_a_model_without_variability_cannot_forecast():
    with pytest.raises(pk.InputError, match="omega"):
        pk.forecast(model(), PATIENT)


def trough(k):
    return 5 * np.exp(-12 * k) / -np.expm1(-12 * k)


@pytest.mark.parametrize(
    ("options", "target", "exact"),
    [
        ({"metric": "trough"}, (3, 5), trough),
        ({"metric": "peak"}, (7, 9), lambda k: trough(k) + 5),
        ({"metric": "auc"}, (100, 150), lambda k: 200 / (20 * k)),
        ({"after": 24}, (3, 5), lambda k: sum(5 * np.exp(-k * hours) for hours in (12, 24, 36, 48))),
    ],
)
def test_the_probability_matches_integration_of_the_posterior(options, target, exact):
    etas = np.linspace(-3, 3, 20001)
    weights, values = np.exp(-deviance(etas, [12, 20], [1.9, 3.1]) / 2), exact(np.exp(etas) / 20)
    expected = np.average((values > target[0]) & (values < target[1]), weights=weights)
    found = pk.recommend(VARIED, PATIENT, target=target, doses=[100], intervals=[12], **options).candidates.iloc[0]
    assert 0.1 < expected < 0.9
    assert found.probability == pytest.approx(expected, abs=0.025)


def test_a_future_occasion_has_variability_of_its_own():
    varied = model(parameters={"CL": {"value": 1, "iov": 0.3}}, error={"log": 0.01})
    found = pk.recommend(varied, PATIENT[:2], metric="auc", target=(1, 200 * np.exp(0.3)), doses=[100], intervals=[12])
    assert found.candidates.probability[0] == pytest.approx(stats.norm.cdf(1), abs=0.02)


def test_the_longest_interval_wins_among_equals():
    best = pk.recommend(VARIED, PATIENT, metric="auc", target=(90, 200), doses=[50, 100, 200], intervals=[12, 24]).best
    assert (best.dose, best.interval) == (200, 24)


WEIGHED = VARIED.replace(
    effects=[{"parameter": "V", "covariate": "WT", "form": "power", "reference": 70, "value": 1}],
    ranges={"WT": [50, 90]},
    typical={"WT": 70},
)


@pytest.mark.parametrize(
    ("pk_model", "patient", "target", "reason"),
    [
        (VARIED, PATIENT, (500, 600), "No candidate reaches"),
        (WEIGHED, PATIENT.assign(WT=95), (1, 99), "WT lies outside"),
        (WEIGHED, PATIENT.assign(WT=np.nan), (1, 99), "WT is not recorded"),
        (VARIED, PATIENT.assign(DV=1000 * PATIENT.DV), (1, 1e6), "unlike any"),
        (VARIED.replace(problems=["did not converge"]), PATIENT, (1, 99), "did not converge"),
    ],
)
def test_no_dose_is_proposed(pk_model, patient, target, reason):
    advice = pk.recommend(pk_model, patient, target=target, doses=[100], intervals=[12])
    assert advice.best is None
    assert reason in " ".join(advice.reasons)
