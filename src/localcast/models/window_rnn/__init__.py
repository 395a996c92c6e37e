"""Recurrent networks on sliding windows of scaled values, as the presets use them."""
