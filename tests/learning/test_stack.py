"""The flat stack against the learners' own predictions and scikit-learn's partial dependence."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.impute import KNNImputer
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import MinMaxScaler

import pkutils as pk
from pkutils.learning.learners import PUBLISHED, TITLES, grid, make_learner
from pkutils.learning.preprocessing import Preprocessor
from pkutils.learning.stack import Stack
from pkutils.learning.stack_model import StackModel

RANDOM = np.random.default_rng(0)
X = np.column_stack([RANDOM.random((150, 3)), RANDOM.integers(0, 5, 150) / 4])
Y = X[:, 0] * X[:, 3] + 0.3 * X[:, 1] + 0.05 * RANDOM.normal(size=150)
PATIENTS = np.arange(150) // 3
NEW = np.column_stack([RANDOM.random((2100, 3)), RANDOM.integers(0, 9, 2100) / 8])  # eighths fall on thresholds


def small(name):
    settings = {"n_estimators": 7} if name in (*PUBLISHED, "ABR") else {}
    return make_learner(name, PUBLISHED.get(name, {}) | settings, 0)


class FoldModels(RegressorMixin, BaseEstimator):
    """Section 2.7 written out, with the learners' own `predict`."""

    def fit(self, stack):
        self.models_ = np.array((*stack.models_, None), object)[:-1].reshape(-1, 5)
        held_out = np.zeros((len(Y), len(self.models_)))
        for (learner, fold), model in np.ndenumerate(self.models_):
            held_out[stack.fold_ == fold, learner] = model.predict(X[stack.fold_ == fold])
        self.meta_ = LinearRegression().fit(held_out, Y)
        return self

    def predict(self, rows):
        return self.meta_.predict(
            np.array([np.mean([m.predict(rows) for m in folds], axis=0) for folds in self.models_]).T
        )


@pytest.fixture(scope="module")
def stack():
    return Stack({name: small(name) for name in TITLES}, keep_models=True).fit(X, Y, PATIENTS)


@pytest.mark.parametrize("rows", [1, 2, 13, 2100])
def test_predicts_as_the_fold_models_do(stack, rows):
    np.testing.assert_allclose(
        stack.predict(NEW[:rows]), FoldModels().fit(stack).predict(NEW[:rows]), atol=1e-6, rtol=0
    )


@pytest.mark.parametrize(("columns", "rows"), [([0], 2100), ([3], 70), ([3, 1], 70)])
def test_partial_dependence_is_exact(stack, columns, rows):
    points = np.arange(0, 9, 2 if rows < 100 else 3) / 8
    custom = dict.fromkeys(columns, points)
    expected = partial_dependence(FoldModels().fit(stack), NEW[:rows], columns, custom_values=custom).average[0]
    np.testing.assert_allclose(
        stack.sum_.partial_dependence(NEW[:rows], columns, [points] * len(columns)), expected, atol=1e-6
    )


def test_folds_keep_patients_whole_and_are_stratified(stack):
    assert pd.Series(stack.fold_).groupby(PATIENTS).nunique().max() == 1
    assert np.ptp(pd.Series(Y).groupby(stack.fold_).mean()) < 0.2 * Y.std()


@pytest.mark.parametrize("wide", [False, True])
def test_every_grid_holds_the_papers_settings(wide):
    for name, settings in PUBLISHED.items():
        papers = make_learner(name, settings, 0).get_params()
        assert all(papers[setting] in values or papers[setting] is None for setting, values in grid(name, wide).items())


def test_preprocessing_matches_scikit_learn():
    frame = pd.DataFrame(np.where(RANDOM.random(X.shape) < [0, 0.2, 0.3, 0.7], np.nan, 10 * X), columns=list("abcd"))
    frame["sex"] = np.array(["f", "m", ""], object)[PATIENTS % 3]
    frame["blood"] = np.array(["a"] * 100 + ["b"] * 48 + ["x", "y"], object)
    ours = Preprocessor().fit(frame)
    assert ours.get_feature_names_out() == ["a", "b", "c", "sex: m", "sex: missing", "blood: b", "blood: a rare value"]
    expected = KNNImputer(n_neighbors=3, weights="distance").fit_transform(
        MinMaxScaler().fit_transform(frame[list("abc")])
    )
    np.testing.assert_allclose(ours.transform(frame)[:, :3], expected)


FRAME = pd.DataFrame(
    {"dose": 1 + X[:, 0], "b": X[:, 1], "c": X[:, 2], "sex": np.where(X[:, 3] > 0.5, "m", "f").astype(object)}
)


@pytest.fixture
def saved(stack, tmp_path):
    model = StackModel(Preprocessor().fit(FRAME), stack.sum_, 0.5, 0.9, "level", "dose")
    model.save(tmp_path / "stack.npz")
    return model, tmp_path / "stack.npz"


def test_a_saved_stack_predicts_the_same_with_gaps_and_new_labels(saved):
    model, path = saved
    rows = pd.DataFrame({"SEX": ["M", "other", None, "f"], "dose": 1.5, "b": [0.2, 0.2, None, 0.2], "c": 0.4})
    found = pk.read_stack(path).predict(rows)
    pd.testing.assert_frame_equal(found, model.predict(rows))
    assert found.PRED[1] == found.PRED[3] != found.PRED[0]
    np.testing.assert_allclose(found.UPPER / found.LOWER, np.e)
    np.testing.assert_allclose(model.predict(rows, new_dose=4.5), 3 * found)
    with pytest.raises(pk.InputError, match="no single column 'b'"):
        model.predict(rows.drop(columns="b"))


@pytest.mark.parametrize("name", ["0.left", "0.column", "0.starts", "about"])
def test_a_tampered_file_is_refused(saved, name):
    arrays = dict(np.load(saved[1]))
    arrays[name] = arrays[name] + arrays[name].dtype.type(100)
    np.savez(saved[1], **arrays)
    with pytest.raises(pk.InputError, match="damaged"):
        pk.read_stack(saved[1])


def test_a_pickle_is_never_opened(saved):
    with zipfile.ZipFile(saved[1], "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([print], object))
    with pytest.raises(pk.InputError, match="not a saved stack"):
        pk.read_stack(saved[1])


def test_any_other_learner_uses_its_own_predict(tmp_path):
    stack = Stack({"ridge": Ridge(), "trees": small("ETR")}, keep_models=True).fit(X, Y, PATIENTS)
    np.testing.assert_allclose(stack.predict(NEW), FoldModels().fit(stack).predict(NEW), atol=1e-6)
    with pytest.raises(pk.InputError, match="Ridge cannot be saved"):
        StackModel(Preprocessor().fit(FRAME), stack.sum_, 0.5, 0.9, "level").save(tmp_path / "stack.npz")
