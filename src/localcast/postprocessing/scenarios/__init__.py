"""Joint samples over leads, variables and sites, from an empirical copula."""
