"""HTTP clients of the providers of observations, reanalysis, NWP guidance and geocoding."""
