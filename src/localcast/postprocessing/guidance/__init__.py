"""Statistical post-processing of numerical weather prediction (NWP) guidance at sites."""
