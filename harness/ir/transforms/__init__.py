"""Transformations that passes are built from."""
