"""Mutation testing of the hazard, counter and memory-model checks."""
