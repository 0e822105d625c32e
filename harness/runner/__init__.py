"""Discovers variants and runs many of them: workers, the journal, shards and fingerprints."""
