# %% [markdown]
# # Validation for a pharmacist
#
# A vendor says that their model predicts levels with an error of half a milligram per litre. Should you believe it? That
# depends on one thing above all: what the model had already seen when it was scored.
#
# **After this lesson you can** tell a fit from a prediction, spot a patient leaking into a test, and judge whether a
# difference between two methods is more than luck.

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from pkutils.data.feature_table import read_features
from pkutils.learning.preprocessing import Preprocessor
from pkutils.report.chapter import Chapter
from pkutils.validation import paired_test, patient_folds, patient_means

table = read_features("quinidine", "Level", "ID")
page = Chapter(table.source, answers=False)
page.say(f"We use {len(table.levels)} real quinidine levels from {table.patient_count} patients (Verme et al. 1992).")

# %% [markdown]
# ## A fit is not a prediction
#
# Extra trees are a flexible learner, which knows nothing of pharmacology. We show it each level with the dose, the
# time and the patient's covariates. The score is the **mean absolute error** (MAE): how far off it is on average.


# %%
def predict(learn_from, new):
    prepare = Preprocessor().fit(table.features[learn_from])
    trees = ExtraTreesRegressor(50, random_state=0)
    trees.fit(prepare.transform(table.features[learn_from]), np.log(table.levels[learn_from]))
    return np.exp(trees.predict(prepare.transform(table.features[new])))


everything = np.ones(len(table.levels), bool)
memorised = predict(everything, everything)
page.say(f"On the levels that it learned from, its MAE is {np.abs(memorised - table.levels).mean():.3f} mg/L.")

# %% [markdown]
# That is a student marking their own exam with the answers open. The learner has memorised the levels.
#
# ## Hold something out
#
# In **cross-validation** the data are dealt into five folds. Each fold is predicted by a learner that saw only the
# other four. But what should be dealt: levels, or patients?


# %%
def cross_validate(dealt, method=predict, seed=0):
    predicted = np.empty(len(dealt))
    for fold in patient_folds(dealt, 5, seed):
        held_out = np.isin(dealt, fold)
        predicted[held_out] = method(~held_out, held_out)
    return np.abs(predicted - table.levels)


def same_for_everyone(learn_from, new):
    return np.median(table.levels[learn_from])


errors = {
    "Trees, dealing levels": cross_validate(np.arange(len(table.levels))),
    "Trees, dealing patients": cross_validate(table.patients),
    "The median, dealing patients": cross_validate(table.patients, same_for_everyone),
}
scores = pd.DataFrame({"Test": list(errors), "MAE (mg/L)": [error.mean() for error in errors.values()]})
page.table(scores, "The same learner under two tests, and a baseline that learns nothing.")

# %% [markdown]
# When levels are dealt, a patient's Monday level helps to predict their Thursday level. Age, height and weight together
# all but name the patient, so the learner can look them up. That is **leakage**: your next patient will not be in its
# training data. The same goes for anything else that is learned or chosen, such as how to fill in a missing weight.
#
# ## Is the difference real?
#
# Two methods never score exactly alike. So take the difference **for each patient**, and ask how much its mean would
# vary with another set of patients. Drawing patients at random from our own, again and again, is the **bootstrap**.

# %%
gain = patient_means(errors["The median, dealing patients"] - errors["Trees, dealing patients"], table.patients)
test = paired_test(gain)
low, high = test.mean_interval
page.say(
    f"The trees gain {test.mean:.2f} mg/L per patient over the median (95% interval {low:.2f} to {high:.2f}), and do better for "
    f"{test.improved} of {test.patients} patients. The interval {'excludes' if low > 0 or high < 0 else 'includes'} zero."
)

# %% [markdown]
# ## Four questions for any claim
#
# 1. Were whole patients held out, from every step?
# 2. Was the rival a good PK model, or a weak one?
# 3. Did one method see the patient's earlier levels, and the other not?
# 4. Does the interval of the difference exclude zero, with patients as the unit?

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. Deal again.** Repeat the patient-wise test with five other seeds. How much of a reported MAE is the luck of the deal?

# %% tags=["solution"]
again = [cross_validate(table.patients, seed=seed).mean() for seed in range(1, 6)]
page.say(f"MAE runs from {min(again):.3f} to {max(again):.3f} mg/L.")

# %% [markdown] tags=["exercise"]
# **2. A rule of your own.** Predict that the level is proportional to the last dose. Test it by patient, against the trees.


# %% tags=["solution"]
def proportional(learn_from, new):
    dose = table.features["Last dose"].to_numpy()
    return dose[new] * np.median(table.levels[learn_from] / dose[learn_from])


page.say(
    f"Its MAE is {cross_validate(table.patients, proportional).mean():.3f} mg/L, and the trees' is {errors['Trees, dealing patients'].mean():.3f}."
)
