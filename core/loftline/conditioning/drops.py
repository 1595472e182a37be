"""Why a row is left out. Rows lost while the filters settle again are put down to what disturbed them."""

CAUSES = (
    *("start", "gap", "step_back", "repeated_time", "long_step", "interleaved"),
    *("spike", "rail", "low_pressure", "overflow"),
)
START, GAP, STEP_BACK, REPEATED_TIME, LONG_STEP, INTERLEAVED, SPIKE, RAIL, LOW_PRESSURE, OVERFLOW = range(len(CAUSES))
