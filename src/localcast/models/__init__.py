"""Forecast models: baselines, ridge regression, the residual RNN and the window RNN."""
