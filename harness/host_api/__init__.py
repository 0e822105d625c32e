"""The HSA library that connects an application's process to the simulator."""
