"""Live models: what the event loop queues, the journal stores and the workers learn."""
