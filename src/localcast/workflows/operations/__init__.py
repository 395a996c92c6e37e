"""The daily update: ingestion, issuing, retraining and monitoring."""
