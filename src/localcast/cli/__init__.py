"""The command-line interface: thin adapters over `localcast.api`."""
