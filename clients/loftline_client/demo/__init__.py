"""The demonstration flight, and the baselines that it and the benchmarks compare Loftline with."""
