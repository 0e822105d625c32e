"""Analyses, which read a module and never change it."""
