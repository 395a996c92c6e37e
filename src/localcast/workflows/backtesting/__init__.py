"""Rolling-origin verification of forecasts and events."""
