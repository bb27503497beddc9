"""What the benchmarks and the conformance checks share: real inputs, peer tools and queries."""
