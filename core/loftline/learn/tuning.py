"""Every tuned value of the learner, with its reason. The prior that `fit` shares is in `optimum.prior`.

A name that ends in _S is a duration in seconds, which the stream's own rate turns into samples. One that ends in
_SAMPLES counts evidence or cost, which do not depend on the rate. Sizes are in the output's standard deviations, and
inputs are in half ranges, unless it says otherwise.
"""

# The clock
NOMINAL_RATE = 100.0  # Hz, taken for rows that have no times
RATE_RANGE = 20.0, 1000.0  # Hz. Slower, a window would hold no evidence; faster, the hold would cost too much memory
RATE_MEMORY_SAMPLES = 1000.0  # enough to average out jitter in the times
GAP_S = 10.0  # a longer step is a pause, not a rate

# The loop
BLOCK_SAMPLES = 5  # between runs of the detector, the replay and the Kalman update, which cost too much for each sample
UPDATE_SAMPLES, UPDATE_S = 100, 1.0  # the longest between periodic updates, and so the age of a published variance
GROWTH = 0.2  # after the start or an alarm, they come whenever the samples since have grown by this share
HOLD_S = 1.0  # a sample is learnt for good this late, so that a change found meanwhile can take it back
HOLD_SHARE = 0.2  # of a young model's age, which cannot wait so long
LEAST_SAMPLES = 50  # before which the noise is too uncertain to call anything identified, or a step clear
SMALL_MODEL = 4096  # coefficients, below which a version copies them all, as listing the changed ones costs more

# The coarse level
COARSE_SIZE = 400  # parameters an output. A solve takes 3 ms, and more gains little on a flight's thin data
LEAST_TENSOR_SIDE = 5  # a term that cannot keep so many splines along every axis is replaced by pairs of its inputs
PAIR_ROOM = 1.3  # which get this much more room, since each repeats the splines in one input that the others have
FIRST_NOISE = 0.01  # of the amplitude squared, until there are residuals
# Without noise, a spline can thread every sample of one track and swing wildly beside it. So while its predictions
# err, this multiple of that error counts as noise. Unless the coarse splines are thinned, that is up to this size.
PREDICTION_SHARE, MODEL_ERROR = 2.0, 0.02
# A stiff fit leaves slow residuals, which would call for a stiffer one. So the samples count as at least this many.
LEAST_INDEPENDENT_SAMPLES = 2000.0
SOLVE_GROWTH = 0.3  # an exact solve comes when the samples have grown by this share
# A solve costs the size cubed. The samples between two lie within these multiples of that, or up to this floor.
SOLVE_GAP_BY_COST, LONGEST_GAP_FLOOR_SAMPLES = (1e-6, 1.5e-4), 400
HASTENING_SURPRISE, SURPRISE_HASTE = 10.0, 10  # innovations so many times their variance bring it so much closer
SURPRISE_RATE, MAX_SURPRISE = 0.1, 1e3  # of their running mean, a block, and the most that one counts for
CHEAP_SIZE, CHEAP_ROUNDS = 100, 3  # a solve this small refines the hyperparameters several times
REBUILDING_ROUNDS = 8  # the same, when they start from nothing on many samples
LEAST_EFFORT = 0.25  # however late the learner is, solves are at most four times as far apart
MAX_PENDING, FOLD_SAMPLES = 32, 400  # rank-one updates wait beside the covariance until there are so many, or so long
LEAST_LEVERAGE = 0.02  # a block that would move the fit less waits for the next exact solve
# Blocks are gathered into one update until their mean residual is this many deviations of the noise, or their leverage
# or their samples reach these.
NEWS_DEVIATIONS, NEWS_LEVERAGE, MOST_GATHERED_SAMPLES = 3.0, 0.1, 25
# The multiplications a sample that showing it in a fine spline may cost: so many, and so many for each coefficient
# that a sample touches.
SHOWING_COST = 4000.0, 8.0

# The detail
HEAD_START_SAMPLES = 60  # that the coarse level has to itself, or the detail would learn to cancel its first errors
REPLAYS = 16  # old samples for each new one, since flight is too correlated for one step a sample
RECENT_REPLAY_SHARE, RECENT_REPLAY_S = 0.3, 2.0  # of those, from the place now flown, where the model is needed first
STORE_BYTES = 16 << 20  # or as many as the local coefficients take, if that is more
EVICTION_CANDIDATES = 4  # the one from the most crowded cells goes, so that cruise cannot evict the stall
FIRST_MOMENT_RATE = 0.5  # replayed samples are unrelated, so a longer momentum gains nothing
SECOND_MOMENT_RATE = 0.001  # ADAM's usual one
EPSILON = 0.1  # of a cell's typical gradient. A smaller one moves the far side of a cell as much as the sample's own
# A step corrects this share of its residual, over the cell's samples up to so many, for each term and each corner of
# the cell: overlapping terms and many axes make narrow valleys. All terms together correct no more than the last share.
STEP_GAIN, CELL_MEMORY_SAMPLES, LONGEST_STEP = 0.5, 200.0, 0.4
UNSEEN_SHARE = 1e-6  # of a cell's samples, taken for a side of it that has had none
MAX_STEP_ERROR = 8.0  # in deviations of the noise: a larger residual pulls no harder
# With `polish` off, a step corrects this share along each uncorrelated combination of the slopes, which falls as the
# root of the samples beyond so many, and no more than the last share in all.
SLOPE_STEP, SLOPE_STEP_SAMPLES, LONGEST_SLOPE_STEP = 0.01, 1e4, 0.2
DETAIL_SHARE_RANGE = 1e-7, 10.0  # of a term's size squared, in the prior of each of its coefficients
BARE_SHARE = 3.0  # with `polish` off, where a cell's coefficients move together by the term's whole size
SLOPE_SHARE = 0.01  # that size is the output's variance plus this share of its inputs' squared slopes, which may cancel
CELL_FREEDOM = 16.0  # ways in which a cell's coefficients vary apart, however many they are
ROUGHNESS = 2.0  # the penalty on the integral of each squared second derivative, with ranges and that size scaled to 1
ROUGHNESS_PER_AXIS = 3.0  # a factor on it for each axis beyond two, as samples lie ever further apart
# Features are local. So a cell's prior variance grows by this many times its coefficients' mean square, and its
# roughness penalty is divided by one plus this times its own share of that integral.
RIDGE_TAIL, ROUGHNESS_TAIL = 4.0, 0.75
BARE_ROUGHNESS = 0.3  # with `polish` off, in place of that penalty and its tail: any bend would pass for a feature
# So many new samples give a term a score, which is divided by its running deviation and clipped.
SCORE_SAMPLES, SCATTER_RATE, MAX_SCORE = 90.0, 0.03, 3.0
SHARE_RATE, SCORE_MARGIN = 0.4, 0.3  # the log of its share moves by this times the score less this, so chance adds none
LEAST_SHARE_POWER = 1.25  # nor does it fall below this power of the expected share, so that it can come back
# The detail's predictions earn it all its replay once they reach this share of the noise's variance, as a running mean.
FULL_USE, USE_RATE = 0.01, 0.1
IDLE_STRIDE = 5  # a detail that the coarse level holds whole, and that has earned none, gets one new sample in so many
DETAIL_VARIANCE_MARGIN = 8.0  # neighbouring coefficients err in opposite ways, and ADAM never settles
# In a pass, a cell counts as if it had seen this many more samples. An empty one would otherwise extrapolate its
# neighbour's errors without bound, and along a track through fine cells those would grow from cell to cell.
EMPTY_WEIGHT = 1.0
PASS_SAMPLES = 20, 160  # the least and the most between two passes
LARGE_PASS_COEFFICIENTS = 1 << 18  # a smaller pass runs inside the loop: copying it for the pool would cost as much
# The stand-in that measures collinearity when `polish` is off, which must cost less than the coarse level would.
STAND_IN_BUMPS, STAND_IN_PRODUCTS = (12, 128), 64  # the most: along one axis and in all; and of pairs of inputs
STAND_IN_DEVIATIONS = 30.0, 0.3  # of its prior on the constant and on the shapes, in amplitudes
STAND_IN_ROWS, STAND_IN_POINTS = 400, 16  # that stand for the store, and at which derivatives are taken
STAND_IN_GAP_SAMPLES = 1000.0  # the longest between its solves, while its variance matters

# Residuals
RECENT_SAMPLES = 15  # a burst of up to half as many wild residuals is taken for spikes, and a longer one for a change
WILD = 4.0  # residuals beyond this many typical ones lose weight as their square
ABSURD, ABSURD_SAMPLES = 100.0, 30  # beyond this size, it takes so many to be believed
LEAST_TYPICAL = 0.02  # without noise, the model's own errors are neither spikes nor changes
NOISELESS = 1e-3  # less noise than this is none: it comes from a simulation, and would leave the detail no penalty
STUCK_CHANCE = 1e-4  # a run of equal readings that is less likely than this is no measurement
UNSCREENED_SAMPLES = 20  # at the start, when nothing is typical yet
HINDSIGHT_SPIKE, HINDSIGHT_QUANTILE = 10.0, 0.6  # one of those is a spike if it lies so many of that quantile out
HINDSIGHT_VALUES = 3  # with more distinct values than this, each counts once in that
SCALE_MEMORY_S = 1000.0  # of an output's variance and its controls' effects: a sortie
NOISE_MEMORY_S, NOISE_MEMORY_SHARE = 20.0, 0.2  # or this share of a young model's samples, as its own errors fade
# Noise on a coefficient swells within seconds as dynamic pressure falls. It is measured over this many samples, from
# the differences of residuals this far apart.
LOCAL_NOISE_SAMPLES, SWING_SAMPLES = 30.0, 4
CORRELATION_SPANS = 5.0, 15.0, 45.0, 135.0, 405.0, 1215.0  # in samples, of the running means that measure it
SPANS_PER_CORRELATION = 2.0  # a span measures a correlation only if it is this much longer
LEAST_CORRELATION = 0.25  # samples that are worth one
BIAS_SPAN, CLEAR_BIAS_POWER = 2, 1.2  # the running mean that corrects the served value, if it has more power than this
SLOW_NOISE_POWER = 3.0  # in the shortest span: the noise is then itself slow, and nothing is corrected
# One block moves the slow error as if it were at most this many times larger, plus this share of the noise.
SLOW_ERROR_RISE, SLOW_ERROR_START = 4, 0.01

# Excitation
GATE_MEMORY_S = 1.0  # of an input's recent mean and variance
QUIET_SHARE, QUIET_RANGE = 0.1, (0.01, 0.02)  # an input is quiet below this share of its usual deviation, within these
LIVELY_EFFECT, STILL = 8.0, 1e-3  # but not if it moves the output by so many noises, which answering noise could not
WAKING_STEP, WAKING_S = 5.0, 0.5  # a sample so many recent deviations out wakes its input for so long
JOINING_SAMPLES = 4.0  # a stream that joins a model starts as if it had been half quiet for so many
DWELL_S = 2.0  # learnt at one place. More would add nothing but weight
FAR, FAR_SAMPLES, TOO_FAR = 3.0, 8, 1e4  # a row so far out is believed only after so many; one too far, never
# An input's slope can be told from the others' once its own motion, summed in squares, exceeds both this much and this
# share of all its motion,
LEAST_OWN_MOTION, LEAST_OWN_SHARE = 0.02, 1e-4
SENSOR_NOISE, SEPARABLE_EFFECT = 0.015, 2.0  # and has for a while been above this, or had so many noises of effect
EXCITATION_UPDATE_S = 0.9, 10.0  # between looks at that, before and after all inputs have
EXPLORED_DEVIATIONS = 5.0  # until then, an input that goes further is on its first move
EXPLORING_S, LEAST_EXPLORING_SAMPLES = 0.5, 20.0  # and for so long no residual is a surprise

# What a residual says about a fault
LEVERAGE_MARGIN = 4.0  # the model's variance is taken as this much larger, since it leaves out what it cannot represent
# Where a coarse cell has been flown for less than this long, and than this share of the usual, errors are no surprise.
FAMILIAR_S, FAMILIAR_SHARE, VISITS_MEMORY_S = 2.5, 1 / 3, 5.0
USUAL_MISFIT = 3.0  # a fine cell's mean square residual, over the noise's, beyond which it is known to be wrong
# With `polish` off, errors are larger than the detail's variance can tell. So a change must be this much larger, and
# more for a while after a strange place, though by no more than the second factor.
BARE_MARGIN = 1.3, 3.0
MOST_LOCAL_LEVERAGE = 0.5  # that the detail counts for against a gain, or a grid of new cells would hide any fault
UNVERIFIED_S = 1.0  # errors in such a cell are no sudden change for so long
STRANGE_PLACE_S = 10.0  # errors that began in a strange place are no drift for so long, though it grows familiar
EFFECT_SHARE = 0.33  # changes are measured against the output's deviation, or this share of its controls' effects

# The step test
STEP_SAMPLES, RISE_SAMPLES = 4, 2  # that must all lie on one side of the earlier ones; skipped, as a filter spreads it
STEP_RANGE = 0.3, 100.0  # a smaller step can wait, and a larger one is no aerodynamics
CLEAR_STEP, STEP_MEMORY_S = 6.0, 10.0  # times the root mean square of the steps over so long
SCATTER_SHARE = 0.4  # and of this share of the earlier residuals' variance, which keeps a steady ramp from passing
EFFECT_ERROR = 0.4  # a healthy model may be this wrong about a control, and its residual then steps when that does
EVEN_STEP = 0.3  # the least share of the step that each of its samples shows
# A step is acted on at once, but is a change only if this share of it, and so many deviations of the noise, are left so
# many samples later. Filtered rows were screened for spikes before, and wait less.
CONFIRMING_SHARE, CONFIRMING_DEVIATIONS, CONFIRMING_SAMPLES = 0.25, 2, (10, 6)
CLOSE_FIT = 0.05  # or if an explanation leaves only this share of the residuals' energy

# The detector's windows. The short ones find sudden changes. The others skip cruise, whose error would pass for drift
WINDOW_S, SHORT_WINDOWS = (0.15, 0.8, 4.0, 15.0), 2
LEAST_WINDOW_SAMPLES = 15.0, 40.0, 400.0, 1500.0  # the evidence that each needs, which takes longer at a low rate
LEAST_CHANGE = 0.5, 0.4, 0.22, 0.1  # that each reports
# Less is enough where the residuals rise and fall with a control's effect, by between these shares of it.
LEAST_BY_GAIN, LEAST_GAIN_CHANGE, MAX_GAIN_CHANGE = (0.12, 0.2, 0.22, 0.08), (0.4, 0.25, 0.15, 0.1), 3.0
# So is this many times the model's own error, usual and predicted, if that explains this share of the residuals'
# variation in a place of this predictive weight. A control's effect may be clear, and yet small beside other inputs'.
CLEAR_OF_ERROR, CLEAR_SHARE, CLEAR_WEIGHT = (float("inf"), 12.0, 8.0, 4.0), 0.5, 0.5
VIGILANT_S, VIGILANT_SHARE = 120.0, 0.5  # after a drift, the longest window reports this share of its least change
ALARM_RATIO = 20.0  # explained energy over its usual value
MIN_SIGNIFICANCE = 12.0  # explained energy over the variance left: louder noise is not a change
TRAINING_WINDOWS, USUAL_WINDOWS = 2.0, 40.0  # lengths before a window may raise an alarm, and in its usual value
USUAL_RISE, CREEP = 4.0, 1.2  # the most that a block counts for in that; less in a long one, or drift would be usual
# Residuals that follow a control's effect in these windows, explaining so many times the variance left, with no alarm.
UNDETECTED_WINDOWS, UNDETECTED_SIGNIFICANCE = (1, 2), 6.0
HIDDEN_CHANGE = 4.0  # the splines bend to meet them, so the gain may be off by this many times what shows,
BENT_SHARE = 0.5  # and this share of that effect may have gone into any other input's derivative

# Explanations of a change
GAIN_DEVIATION = 1.2  # of a change in gain: dead and reversed surfaces are both within reach
# Log odds against freeing each gain, and the slopes. A bias is free: while a control holds still it explains as much as
# that control's gain, and leaves the Jacobian alone.
GAIN_COST, SLOPES_COST, COSTED_GAINS = 1.0, 8.0, 3  # freeing more gains than this costs no more
MAX_PAIRED_CONTROLS = 8  # with more, gains are freed singly or all together
# A failed surface cannot wait until it has moved enough to show. So for this many of the low-pass's rise times, a gain
# alone gets these log odds more, if it ends within this size: weakened, dead, reversed or repaired.
YOUNG_RISES, FAILURE_ODDS, LARGEST_FAILED_GAIN = 3.0, 8.0, 2.0
# Changes that begin within this long are one fault. A gain that has changed in one output has then changed alike in
# another, with these log odds and to within this much.
SAME_FAULT_S, HINT_ODDS, HINT_DEVIATION = 3.0, 1.0, 0.1
CLEAR_GAIN_CHANGE, CLEAR_DEVIATIONS = 0.2, 4.0  # a gain has clearly changed once it is off by both
BIAS_DEVIATION, LARGE_CHANGE = 1.5, 5.0  # of a bias, which counts as larger once a change exceeds the second
GAIN_SLACK, SLACK_S = 0.05, 3.0  # derivatives are a little wrong everywhere, which averages out over about so long
LEAST_SPREAD = 0.02  # of an input, so that a still one's slope is not free without bound
IDLE_EFFECT = 0.02  # of a change: a control's effect that small cannot explain it
ERROR_SHARES = 0.05, 0.04  # the model's own slow error, of the output's deviation and of the change
ERROR_MEMORY_S, BRISK_SPEED = 1.0, 0.53  # its memory, which is longer while the inputs move less than this in a second

# Following a change
FIRST_SAMPLES = 8  # before an alarm, which are surely after the change: screening alone delays it as long
# While a low-pass is rising to a step, its rows show only part of the change. Only the newest count: at least this
# many, or this share of those since the alarm.
RISING_SAMPLES, RISING_SHARE = 2, 0.3
SETTLING_S, SETTLED_GAIN = (1.5, 10.0), 0.1  # the splines pause for between these, until no gain's deviation is larger
SLIGHT_CHANGE = 0.5  # or the change is so small that no wrong gain could do as much harm as a long pause
TRACKING_S, RESOLVED_GAIN = 30.0, 0.05  # the gains are refined for so long, and until none's deviation is larger
# An alarm during settling may be a second change. So many samples later, those before it are dropped if one explanation
# of both sides leaves this share of the energy more than two do. More such conflicts mean that no gain fits.
TRIAL_SAMPLES, CONFLICT_SHARE, MAX_CONFLICTS = 20, 0.15, 2
RESHAPED_SHARES = 0.05, 0.1  # what is no gain inflates the covariance above these shares of the output and the change
SHAPE_DRIFT = 100.0  # the prior expects mostly slopes, but what the tracker leaves of a change is mostly shape
KEPT_FREEDOM_SAMPLES = 200.0  # that the old estimate of the noise is then worth
SHARED_ERROR_S = 1.0  # a change of shape errs alike for so long, so it outweighs as many samples' noise
# Splines are mirrored once a gain has been past this, by so many of its deviations, so long after the alarm,
REVERSED_GAIN, REVERSED_DEVIATIONS, MIRROR_AGE_S = 0.2, 3.0, 0.5
LOPSIDED = 0.02  # if that moves them by this much
MIRROR_REST_S = 0.15  # between the mirrors of two full-sized outputs, so that no one call pays for all

YOUNG_SAMPLES = 100.0  # with so few, the prior's scale and the noise are guesses, and the covariance counts double
# A derivative is identified when its deviation is below this share of its healthy size, which settles its sign,
IDENTIFIED_DEVIATION = 0.25
NEGLIGIBLE_DEVIATION = 0.1  # or changes the output by less than this over its input's half range
