"""Variant in, result out."""
