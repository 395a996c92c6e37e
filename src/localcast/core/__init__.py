"""Variables, configuration, time, geometry, errors, diagnostics and array utilities."""
