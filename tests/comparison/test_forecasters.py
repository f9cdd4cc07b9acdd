import numpy as np
import pandas as pd
import pytest

import pkutils as pk
from pkutils.data import DATASETS

METHODS = ["mechanistic", "ratio", "map"]
TABLE = DATASETS["phenobarbital"].load()


def run(table):
    return pk.compare("phenobarbital", table, METHODS, repeats=1)


@pytest.fixture(scope="module")
def comparison():
    return run(TABLE)


def test_a_level_reaches_only_that_patients_later_forecasts(comparison):
    own = TABLE.index[(TABLE.ID == 25) & TABLE.DV.notna()]
    changed = run(TABLE.assign(DV=TABLE.DV.mask(TABLE.index.isin(own[2:]), 2 * TABLE.DV))).predictions.query("ID == 25")
    same = (changed == comparison.predictions.query("ID == 25"))[["prediction", "lower", "upper"]].all(axis=1)
    assert same.tolist() == ((changed.method == "mechanistic") | (changed.groupby("method").cumcount() < 3)).tolist()


def test_the_rule_of_three(comparison):
    table = comparison.events.sample_table(PRED=comparison.held_out("mechanistic")[0])
    expected = table.PRED * (table.DV / table.PRED).groupby(table.ID).shift().fillna(1)
    np.testing.assert_allclose(comparison.held_out("ratio")[0], expected)


def test_map_is_the_forecast_of_a_fit_to_the_other_patients(comparison):
    fold = comparison.folds[0]
    held_out = TABLE.ID.isin(comparison.events.ids[fold.patients])
    expected = pk.forecast(pk.fit("phenobarbital", TABLE[~held_out]).model, TABLE[held_out]).FORECAST
    pd.testing.assert_series_equal(pd.Series(fold.predictions["map"][0], name="FORECAST"), expected)
