"""The reader of NWP guidance tables."""
