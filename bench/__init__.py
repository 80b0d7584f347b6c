"""Measures dwell beside other profilers. Run it with scripts/bench."""
