"""Immutable values: variogram structures, anisotropy and transforms."""
