"""The websocket stream. See docs/protocol.md."""
