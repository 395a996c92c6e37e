"""Observations, guidance and grids in memory, with quality control and resampling."""
