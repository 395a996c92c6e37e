"""Bokeh charts."""
