"""Latency, throughput and load benchmarks. `docs/speed.md` describes the method."""
