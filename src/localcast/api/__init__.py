"""The objects and functions that `localcast` exports."""
