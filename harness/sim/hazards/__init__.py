"""Finds the instructions that may lack wait states, or exceed the kernel descriptor."""
