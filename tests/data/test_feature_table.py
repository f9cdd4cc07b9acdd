import numpy as np
import pytest

import pkutils as pk
from pkutils.cohorts.olanzapine import TARGET
from pkutils.comparison.stacking.cohorts import split
from pkutils.data.feature_table import read_features
from pkutils.learning.preprocessing import is_text, missing
from tests.helpers import SHARED, needs_shared, small_cohort


def test_the_cohort_has_the_papers_design():
    table = read_features("olanzapine", TARGET, "ID", time="Study day")
    texts, gaps = table.features.apply(is_text), missing(table.features).mean()
    assert (table.patient_count, *table.features.shape, texts.sum()) == (927, 2142, 472, 303)
    assert ((gaps > 0) & (gaps <= 0.5)).sum() == 54
    assert np.median(table.levels) == pytest.approx(26.4, abs=0.3)


def test_identifiers_free_text_and_rows_without_a_target_are_left_out():
    rows = small_cohort()
    rows = rows.assign(MRN=rows.ID * 7919, who="p" + rows.ID.astype(str), row=rows.index, after=rows.index % 5)
    rows = rows.assign(note=[f"seen on the ward again, for the {n}th time" for n in rows.index])
    rows[TARGET] = ["<2", None, *rows[TARGET][2:]]
    table = read_features(rows, "olanzapine", "id", exclude=["AFTER"])
    assert table.left_out == {"after": "as asked", "note": "free text"} | dict.fromkeys(
        ["MRN", "who", "row"], "an identifier"
    )
    assert (len(table.levels), len(table.source.notes)) == (len(rows) - 2, 2)


def test_a_european_file_with_a_title(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Ward 5\n" + small_cohort().to_csv(sep=";", decimal=",", index=False), encoding="cp1252"
    )
    assert read_features(tmp_path / "t.csv", TARGET, "ID").digest == read_features(small_cohort(), TARGET, "ID").digest


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        (lambda rows: rows, "Olanzapin", "Did you mean"),
        (lambda rows: rows.drop(columns="ID"), TARGET, "no single column 'ID'"),
        (lambda rows: rows, "Sex", "not a number"),
        (lambda rows: rows.assign(y=rows[TARGET] - 20), "y", "must be positive"),
        (lambda rows: rows.assign(copy=np.log(rows[TARGET])), TARGET, "copy: it all but equals"),
        (lambda rows: rows.query("ID < 20"), TARGET, "at least 30"),
        (lambda rows: rows[["ID", TARGET, "CRP (mg/L)"]].assign(site=1), TARGET, "no usable feature"),
    ],
)
def test_refusal(change, target, message):
    with pytest.raises(pk.InputError, match=message):
        split(read_features(change(small_cohort()), target, "ID"))


@needs_shared
def test_a_real_wide_messy_table():
    table = read_features(SHARED / "iwpc" / "iwpc.csv", "Therapeutic Dose of Warfarin", "PharmGKB Subject ID")
    assert len(table.levels) == 6037
    assert {"PharmGKB Sample ID", "Medications", "Comorbidities"} <= set(table.left_out)
    assert len(split(table).preprocessor().features_) < 150


def test_a_built_in_dataset_heeds_exclude_and_reading_options():
    table = read_features("quinidine", "Level", "ID", ["glyco"], covariates=["WT", "GLYCO"])
    assert list(table.features) == ["Dose rate", "Last dose", "Time after dose", "WT"]
    assert table.left_out == {"GLYCO": "as asked"}
