"""OpenMP offload applications, as source or as linked executables."""
