"""The types of kernel arguments, their layout in memory, and their check against a kernel's parameters."""
