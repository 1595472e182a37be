"""Online learning: gate, screen, ADAM with replay, polish, change detection. See docs/method.md."""
