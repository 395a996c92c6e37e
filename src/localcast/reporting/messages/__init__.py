"""The English text of each diagnostic code."""
