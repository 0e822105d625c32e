"""The kinds of workload, each an implementation of `harness.workloads.base.Workload`."""
