"""Failure triage: bisection, test-case reduction and reproducers."""
