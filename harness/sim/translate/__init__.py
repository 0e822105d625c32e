"""From decoded instructions to micro-ops."""
