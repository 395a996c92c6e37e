"""NWP post-processing, copula scenarios and consistency constraints."""
