import pytest

import pkutils as pk
from pkutils.cohorts import NAMES, cohort_text
from pkutils.data.builtin import cohort_path


@pytest.mark.parametrize("name", NAMES)
def test_the_committed_cohort_regenerates(name):
    assert cohort_text(name).splitlines() == cohort_path(name).read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize(
    ("name", "design"),
    [("polymyxin_b", (40, 268, 230)), ("linezolid", (48, 305, 196)), ("tacrolimus", (58, 58 * 361, 1102))],
)
def test_has_the_papers_design_and_is_labelled_simulated_even_by_path(name, design):
    events = pk.read_events(cohort_path(name))
    assert (len(events.patients), events.dose_count, events.level_count) == design
    assert events.source.kind == "simulated"
