"""Writers of tables and of CF datasets."""
