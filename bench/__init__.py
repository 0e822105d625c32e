"""Benchmarks that time the harness against peer tools in the same run: `python -m bench`."""
