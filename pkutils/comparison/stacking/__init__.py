"""The stacking paper's study of a feature table, as published and without leakage."""
