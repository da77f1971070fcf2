"""Benchmarks and soak runs. Each module is a command: `python -m benchmarks.NAME --help`."""
