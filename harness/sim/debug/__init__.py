"""Tools that observe a dispatch."""
