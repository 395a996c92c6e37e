"""Text, HTML and plots, and the English for every diagnostic and skill test."""
