"""Figures, tables and sentences from results. Nothing here fits or tests anything."""
