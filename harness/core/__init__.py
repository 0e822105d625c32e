"""Code shared by all layers: outcomes and faults, options, the cache, files, processes and templating."""
