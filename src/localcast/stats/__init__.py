"""Predictive distributions, cross-validated ridge regression and GLMs."""
