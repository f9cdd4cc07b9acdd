"""Checking parameters, running notebooks and building the book."""
