"""One launch of a kernel from IR, bitcode or a code object."""
