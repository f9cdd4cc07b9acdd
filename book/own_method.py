# %% [markdown]
# # Add your own method
#
# Every method in this book is a small object with a name, `fit` and `predict`. Write one, and it gets the same folds,
# intervals and verdict as the rest.
#
# **After this lesson you can** put a method of your own into the comparison, without any risk of it seeing a held-out level.

# %%
import numpy as np
from sklearn.neighbors import KNeighborsRegressor

import pkutils as pk
from pkutils.comparison.verdict import findings
from pkutils.learning import Baseline
from pkutils.report import findings as show
from pkutils.report.chapter import Chapter

events = pk.read_events("quinidine")
page = Chapter(events.source, answers=False)

# %% [markdown]
# ## The method
#
# Our idea: correct the PK model by the mean error of the most similar training samples.
#
# `fit` receives a `Training`. It holds the training patients as `events`, and fits that methods share, such as
# `mechanistic`. `Baseline` turns a fitted model into features and log-scale residuals. `predict` receives held-out
# patients with their levels removed, and returns one concentration per sample.


# %%
class Neighbours:
    def __init__(self, count=30):
        self.count, self.name = count, f"{count} neighbours"

    def fit(self, training):
        self.baseline = Baseline(training.mechanistic.model, training.events)
        self.learner = KNeighborsRegressor(self.count)
        self.learner.fit(self.baseline.training_features, self.baseline.training_residuals)
        return self

    def predict(self, events):
        rows = self.baseline.rows(events)
        return rows.corrected(self.learner.predict(rows.features))


# %% [markdown]
# ## The test

# %%
comparison = pk.compare("quinidine", events, ["mechanistic", "constrained", Neighbours()], repeats=3)
page.table(show.metrics(comparison), "Held-out errors on the quinidine patients of Verme et al. (1992), in mg/L.")
page.table(show.table(findings(comparison)), "The verdict.")

# %% [markdown]
# A method that uses the patient's earlier levels sets `forecasts = True`, and is then shown them all. Using only earlier
# ones is up to you: `events.previous` finds them.

# %% [markdown] tags=["exercise"]
# ## Exercises
#
# **1. Change a parameter.** Compare 3 neighbours with 100.

# %% tags=["solution"]
page.table(
    show.metrics(pk.compare("quinidine", events, [Neighbours(3), Neighbours(100)], repeats=1)),
    "Few neighbours follow noise.",
)

# %% [markdown] tags=["exercise"]
# **2. Choose it honestly.** Picking the better of those two by this table would be fitting to the test. Let the method
# choose for itself, in the inner folds that `training.out_of_fold` runs.


# %% tags=["solution"]
class Tuned:
    name = "tuned neighbours"

    def fit(self, training):
        def inner_error(count):
            predicted = training.out_of_fold(lambda split: Neighbours(count).fit(split.training).predict(split.blinded))
            return np.nanmean(np.abs(predicted - training.events.levels))

        self.chosen = Neighbours(min([3, 30, 100], key=inner_error)).fit(training)
        return self

    def predict(self, events):
        return self.chosen.predict(events)


page.table(
    show.metrics(pk.compare("quinidine", events, ["mechanistic", Tuned()], repeats=1)),
    "With the choice inside the folds.",
)
