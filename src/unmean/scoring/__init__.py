"""Holding findings against the data. Nothing here is visible to an attack."""
