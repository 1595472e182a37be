"""The Loftline service: many named models, learnt live, behind REST and a websocket stream. See docs/service.md."""
