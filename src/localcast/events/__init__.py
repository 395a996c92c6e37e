"""Weather events, such as a frost or 20 mm in three days: expressions, catalog and probability."""
