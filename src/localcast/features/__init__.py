"""Feature engineering: standardized anomalies, derived features and the training dataset."""
