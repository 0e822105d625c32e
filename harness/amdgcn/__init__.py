"""The compiler's output: targets, code objects, assembly metadata and instructions."""
