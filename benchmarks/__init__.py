"""Side-by-side timings and results that need outside data. `python -m benchmarks [TOPIC]...` runs them.

Each topic writes its table to book/measured/TOPIC.md, which the book includes.
"""
