"""Scores and significance tests, computed from arrays of forecasts and observations."""
