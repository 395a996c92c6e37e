"""The file formats of data providers: their registry, and readers for the non-tabular ones."""
