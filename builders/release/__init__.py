"""A finished build on disk and on the Hub."""
