"""Benchmarks, and conformance on real binaries."""
