"""Hermes Kernel beside its rivals, on one scripted endpoint: `python -m tests.benchmarks [NAME...]`.

To add a benchmark, put a module in `measures/` with a function `measure(bench)` that yields `Row`s, and name it in
`TABLES`. The scripts in `guests/` run in the contenders' own environments. pytest collects nothing here, as no
file's name starts with `test_`. Linux and macOS only.
"""
