"""The text, pages and files that show the results of the workflows."""
