"""Each stated limit, tried on a real server whose memory is capped. See docs/stress.md."""
