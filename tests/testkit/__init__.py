"""What the tests and the benchmarks share: generated files, and reading answers."""
