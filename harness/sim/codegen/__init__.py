"""A DSL, embedded in Python, that generates native code through llvmlite, and the simulator's data layout."""
