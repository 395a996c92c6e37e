"""Classification of columns by their headers and values."""
