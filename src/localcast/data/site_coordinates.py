"""The names of the coordinates that locate a site."""

COORDINATE_NAMES = ("lat", "lon", "elevation")
"""In degrees north, degrees east and metres above sea level."""
