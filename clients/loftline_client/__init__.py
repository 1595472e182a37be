"""Clients of the Loftline service."""
