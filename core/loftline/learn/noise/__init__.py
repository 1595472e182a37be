"""What the signals themselves say: the residuals' size and colour, and how much the inputs are excited."""
