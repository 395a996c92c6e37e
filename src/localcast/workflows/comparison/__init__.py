"""Comparison of candidate models over seeds."""
