"""Bad input for a real server of the fuzzer's own, on loopback. See docs/stress.md."""
