"""What every build shares: settings, sources, the map driver and progress."""
