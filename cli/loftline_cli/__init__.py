"""The `loftline` command."""
