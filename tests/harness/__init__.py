"""What the tests and the benchmarks share: real clusters, and a sqllogictest runner."""
