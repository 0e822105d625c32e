"""Finds the pass, the value or the build at which a variant's behaviour changes."""
