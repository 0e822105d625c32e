"""Reproducers: self-contained directories that each reproduce one failure."""

from harness.triage.repro.output_directory import OutputDirectory
from harness.triage.repro.reproducer import write_reproducer, write_reproducers

__all__ = ["OutputDirectory", "write_reproducer", "write_reproducers"]
