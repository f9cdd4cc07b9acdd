import numpy as np
import pytest

import pkutils as pk
from pkutils.cohorts import experiments
from pkutils.cohorts.scenarios import MODEL, Scenario


@pytest.mark.parametrize("fault", ["none", "covariate", "compartment", "saturation", "times"])
def test_a_fault_is_all_that_separates_the_truth_from_the_model(fault):
    def misfit(size):
        events = Scenario(fault, size, patients=20, noise=0, variability=0).simulate(0)
        return np.abs(np.log(events.levels / pk.predict(MODEL, events).PRED)).max()

    assert misfit(1e-6) < 1e-4
    assert (misfit(1) > 0.1) == (fault != "none")


def test_a_sweep_resumes(monkeypatch):
    monkeypatch.setattr(experiments, "cpu_count", lambda: 1)
    scenarios = [Scenario("covariate", 2, patients=15)]
    first = experiments.sweep(scenarios, 2, 0)
    monkeypatch.setattr(experiments, "held_out", lambda *_: pytest.fail("a finished scenario ran again"))
    assert experiments.sweep(scenarios, 2, 0).equals(first)
