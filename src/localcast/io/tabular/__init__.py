"""The reader of station tables."""
