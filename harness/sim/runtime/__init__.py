"""Memory, loaded code, dispatches and the engine that executes them."""
