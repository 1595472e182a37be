"""The Loftline service: HTTP and websocket access to many learning models."""
