"""Staged, cached builds: the pass manager, the device runtime and the toolchains."""
