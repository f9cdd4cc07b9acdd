import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge

from pkutils.learning import BoostedStumps, BoundedCorrection, Rows

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 120, 4))
R = 0.3 * np.sin(X[:, 0]) + 0.1 * X[:, 1] + 0.2 * RANDOM.normal(size=120)


@pytest.mark.parametrize("centres", [0, 8])
@pytest.mark.parametrize("alpha", [None, 0.25])
def test_matches_scikit_learns_ridge(centres, alpha):
    ours = clone(BoundedCorrection(alpha, centres, ridge=3.0)).fit(X, R)
    target = R if alpha is None else np.arctanh(np.clip(R / alpha, -0.95, 0.95))
    z = Ridge(3.0).fit(ours.basis_(X), target).predict(ours.basis_(NEW))
    assert ours.basis_(X).shape[1] == 4 + centres
    np.testing.assert_allclose(ours.predict(NEW), z if alpha is None else alpha * np.tanh(z))


@given(
    arrays(float, (12, 4), elements=st.floats(-1e3, 1e3)),
    arrays(float, 12, elements=st.floats(-50, 50)),
    arrays(float, (5, 4), elements=st.floats(-1e100, 1e100)),
    arrays(float, 5, elements=st.floats(0, 1e12)),
    st.floats(0.01, 3),
    st.sampled_from([0, 4, 12]),
)
def test_the_bound_and_positivity_hold_for_any_input(features, residuals, new, mechanistic, alpha, centres):
    correction = BoundedCorrection(alpha, centres, ridge=0.01).fit(features, residuals)
    floored = mechanistic + 1e-9
    corrected = Rows(np.log(floored), new).corrected(correction.predict(new))
    assert (corrected > 0).all()
    assert (np.abs(np.log(corrected / floored)) <= alpha + 1e-12).all()


def test_stumps_match_scikit_learns_boosting():
    features = np.column_stack([X, X[:, 0] * X[:, 1] > 0, np.ones(120)])
    theirs = GradientBoostingRegressor(n_estimators=150, learning_rate=0.05, max_depth=1, min_samples_leaf=5)
    new = np.column_stack([NEW, NEW[:, 0] > 0, np.ones(120)])
    np.testing.assert_allclose(BoostedStumps().fit(features, R).predict(new), theirs.fit(features, R).predict(new))


def test_stumps_without_room_to_split_predict_the_mean():
    assert BoostedStumps().fit(X[:9], R[:9]).predict(NEW[:1]) == pytest.approx([R[:9].mean()])
