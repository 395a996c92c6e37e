"""Inference: from a fitted pipeline and observations to forecasts in physical units."""
