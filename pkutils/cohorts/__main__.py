from pkutils.cohorts import NAMES, cohort_text
from pkutils.data.builtin import cohort_path

for name in NAMES:
    cohort_path(name).write_text(cohort_text(name), encoding="utf-8", newline="\n")
    print(f"Wrote {cohort_path(name)}")
