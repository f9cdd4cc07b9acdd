"""Figures, tables and sentences for the stacking study."""
