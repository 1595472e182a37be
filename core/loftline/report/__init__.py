"""One self-contained HTML page that judges a model against a log."""
