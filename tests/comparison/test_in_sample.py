import numpy as np
import pytest

import pkutils as pk
from pkutils.comparison import Hybrid, Training
from pkutils.comparison.profiles import profile
from pkutils.comparison.sensitivity import sensitivity
from pkutils.comparison.weakening import in_sample_scores, weakened
from pkutils.data.reshaping import by_occasion
from tests.helpers import frame, model

HISTORY = "ID TIME AMT DV II ADDL / 1 -1 . 0 . . / 1 0 100 . 12 5 / 1 12 . 3 . . / 1 13 . 8 . . / 1 16 . 7 . ."


def test_occasions_forget_earlier_doses():
    table = pk.predict(model(), by_occasion(pk.read_events(frame(HISTORY))))
    assert table[["ID", "TIME", "DV"]].to_numpy().tolist() == [["1/1", 12, 3], ["1/2", 1, 8], ["1/2", 4, 7]]
    np.testing.assert_allclose(table.PRED, 5 * np.exp(-table.TIME / 20))


def test_a_profile_is_the_models_curve():
    drawn = profile(pk.read_events(frame(HISTORY)), 0, {"curve": lambda rows: pk.predict(model(), rows).PRED})
    expected = sum(5 * np.exp(-(drawn.times - dose) / 20) * (drawn.times > dose) for dose in (0, 12))
    np.testing.assert_allclose(drawn.curves["curve"], expected)


def test_sensitivity_to_a_parameter_that_scales_every_prediction():
    events = pk.read_events("theophylline")
    training = Training(pk.read_model("theophylline").with_parameter("F", value=1, fixed=True), events)
    changes = sensitivity(Hybrid([1e-9], [0], [1.0]).fit(training), events, ["F"], 0.1)
    np.testing.assert_allclose(changes, 0.1, rtol=1e-4)


def test_the_bound_limits_how_much_bias_is_removed():
    events = pk.read_events("theophylline")
    weak = Training(weakened(Training(pk.read_model("theophylline"), events).mechanistic.model, 20), events)
    predictions = {"weak": pk.predict(weak.mechanistic.model, events).PRED.to_numpy()}
    predictions["corrected"] = Hybrid([0.45], [4], [1.0]).fit(weak).predict(events)
    bias = in_sample_scores(weak.model, events, predictions)["Log bias"]
    assert bias["weak"] == pytest.approx(-np.log(20), abs=0.2)
    assert bias["corrected"] - bias["weak"] == pytest.approx(0.95 * 0.45, abs=1e-3)
