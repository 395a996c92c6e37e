"""Ridge regression of anomalies on lagged and neighbor features."""
