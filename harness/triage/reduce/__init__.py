"""Reduces a failing variant while preserving its failure."""
