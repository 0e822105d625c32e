"""Random programs, run on the host CPU and on the simulator, and compared."""
