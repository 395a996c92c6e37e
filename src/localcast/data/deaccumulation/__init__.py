"""Deaccumulation: from precipitation totals and rates to the amount of each step."""
