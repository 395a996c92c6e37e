"""Calibrators that turn predicted anomalies into predictive distributions."""
