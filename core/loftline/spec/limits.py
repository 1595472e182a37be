"""Limits on a spec, set above real use and checked before anything is allocated."""

MAX_FILE_BYTES = 1 << 20
MAX_INPUTS = 64
MAX_OUTPUTS = 64
MAX_CHANNELS = 256  # derived ones
MAX_EXPRESSION_LENGTH = 2048  # of a derived channel
MAX_NAME_LENGTH = 64
MAX_FORMULA_LENGTH = 8192
MAX_TERMS = 128  # in one output
MAX_SPLINE_INPUTS = 7
MAX_MULTIPLIERS = 8  # in one term
MAX_TERM_CONTROLS = 7  # each one doubles the work of a term once its gain has changed
MAX_PIECES = 1 << 14  # terms, each counted 2 ** controls times
MAX_DEGREE = 7
MAX_CELLS = 1 << 14  # along one axis
MAX_AXIS_CELLS = 1 << 17  # summed over all distinct axes
MAX_LOCAL_COEFFICIENTS = 1 << 28  # cells times coefficients a cell, summed over all terms: 2 GiB
MAX_BOUND = 1e30  # of a range, so that a product of multipliers cannot overflow
MIN_WIDTH = 1e-30  # of a cell
MAX_LAG_S = 1e6  # and of a delay
