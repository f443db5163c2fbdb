"""Reruns the studies in the online supplement of Park & Klabjan. `python -m benchmarks.studies --help` says how."""
