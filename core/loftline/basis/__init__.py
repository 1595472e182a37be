"""Where each coefficient lives, and the basis functions that multiply it."""
