"""Each stated limit, tried on a real server whose memory is capped. See docs/deployment.md."""
