"""Every tuned value of the learner, with its reason. The prior that `fit` shares is in `optimum.prior`.

A name that ends in _S is a duration in seconds, which the stream's own rate turns into samples. One that ends in
_SAMPLES counts evidence or cost, which do not depend on the rate. Sizes are in the output's standard deviations, and
inputs are in half ranges, unless it says otherwise.
"""

# The clock
NOMINAL_RATE = 100.0  # Hz, taken for rows that have no times
RATE_RANGE = 20.0, 20_000.0  # Hz. Slower, a second would hold no evidence, so durations stretch
RATE_MEMORY_SAMPLES = 1000.0  # enough to average out jitter in the times
DROPOUT_STEPS = 3.0  # a step so many times the usual one is a dropout
GAP_S = 10.0  # a longer step is a pause, not a rate
BREAK_S, BREAK_STEPS = 0.3, 5.0  # after a step longer than both, the filters start again

# The loop
BLOCK_S, BLOCK_PHASE = 0.04, 0.6  # the longest block, and the most radians that the controls may move through in one
BLOCKS_A_PERIOD = 4.0  # of the cut-off. Shorter blocks would let in what it is meant to keep out
REPLAY_SAMPLES = 5  # between replays, and the least between Kalman updates, which cost too much for each sample
UPDATE_SAMPLES, UPDATE_S = 100, 1.0  # the longest between periodic updates, and so the age of a published variance
REVIEW_S = 3.0  # the longest between fits of the noise model
GROWTH = 0.2  # after the start or an alarm, both come whenever the samples since have grown by this share
HOLD_S = 1.0  # a sample is learnt for good this late, so that a change found meanwhile can take it back
HOLD_SHARE = 0.2  # of a young model's age, which cannot wait so long
MOST_HELD_SAMPLES, MOST_HELD_BLOCKS = 1000, 128  # for their memory
LEAST_SAMPLES = 50  # before which the noise is too uncertain to call anything identified or changed
SMALL_MODEL = 4096  # coefficients, below which a version copies them all, as listing the changed ones costs more

# Learning again from whole samples
OPENING_SAMPLES, OPENING_GROWTH = 2500, 1.6  # a young model does, whenever they have grown so, up to so many
OPENING_ROUNDS, FIT_ROUNDS, SETTLED_TIMING_S = 3, 10, 0.002  # it goes round until the timing moves less
RESCALINGS, SETTLED_NOISE = 3, 0.3  # solves in a round, until the noise's log variance moves less
ROUND_MEMORY = 0.2  # the share of the noise model's sums that a round keeps, as they hold the last one's errors
TUNING_SAMPLES = 30_000  # of a long log, which are plenty for the noise and the timing

# The coarse level
COARSE_SIZE = 400  # parameters an output. A solve takes 3 ms, and more gains little on a flight's thin data
LEAST_TENSOR_SIDE = 5  # a term that cannot keep so many splines along every axis is replaced by pairs of its inputs
PAIR_ROOM = 1.3  # which get this much more room, since each repeats the splines in one input that the others have
SOLVE_GROWTH = 0.3  # an exact solve comes when the samples have grown by this share
# A solve costs the size cubed. The samples between two lie within these multiples of that, or up to this floor.
SOLVE_GAP_BY_COST, LONGEST_GAP_FLOOR_SAMPLES = (1e-6, 1.5e-4), 400
HASTENING_SURPRISE, SURPRISE_HASTE = 10.0, 10  # innovations so many times their variance bring it so much closer
SURPRISE_RATE, MAX_SURPRISE = 0.1, 1e3  # of their running mean, an update, and the most that one counts for
CHEAP_SIZE, CHEAP_ROUNDS = 100, 3  # a solve this small refines the hyperparameters several times
REBUILDING_ROUNDS = 8  # the same, when they start from nothing on many samples
LEAST_EFFORT = 0.25  # however late the learner is, solves and relearning are at most four times as rare
MAX_PENDING, FOLD_SAMPLES = 32, 400  # rank-one updates wait beside the covariance until there are so many, or so long
LEAST_LEVERAGE = 0.02  # blocks that would move the fit less wait for the next exact solve
# Blocks are gathered into one update until an innovation is this many deviations, or their samples reach the last.
# Above this leverage they hardly wait at all.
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
MODEL_ERROR = 0.02  # the least noise that it assumes
SMOOTHING = 9.7  # rad/s of each of two lags, for each Hz of the cut-off: together they halve the power there
# Samples that are worth one. A stiff detail leaves slow residuals, which would call for a stiffer one, so they count
# as at least the last.
LEAST_CORRELATION, LEAST_INDEPENDENT_SAMPLES = 0.25, 2000.0

# The noise model
SHORTEST_POLE_SAMPLES, LONGEST_POLE_S = 0.7, 1.0  # of its running means. Anything slower is left to the splines
# Whitening assumes white noise of at least this share of the slow residual's variance, and keeps this share of a
# constant, which pins the value.
WHITE_FLOOR, LEAST_SLOW_SHARE = 0.01, 0.05
# It also assumes so many white samples, and the second more until it has had the third, or it would fit their chance.
WHITE_PRIOR_SAMPLES = 10.0, 50.0, 500.0
MOST_WEIGHT = 2.0  # times the present noise's, that earlier samples count for in those assumptions
# A short record cannot show slow noise, since the fit takes it up. So a drift of this size and memory is assumed,
# which fades as the record grows beyond the last.
UNSEEN_DRIFT, DRIFT_S, DRIFT_SEEN_S = 0.7, 0.3, 1.0
MOST_PREDICTED_SAMPLES = 40.0  # that are left out, before the filter starts again
NOISE_MEMORY_S, NOISE_MEMORY_SHARE = 20.0, 0.3  # or this share of a young model's samples, as its own errors fade
# Noise on a coefficient swells within seconds as dynamic pressure falls. It is measured over this long, and this many
# samples or blocks, but is taken as no less than the last share of the usual.
LOCAL_S, LOCAL_SAMPLES, LEAST_LOCAL_SHARE = 2.0, 30.0, 0.5
LOUDER = 1.5  # times the usual scatter, which chance does not reach
QUIETER = 8.0  # the usual variance counts for at most so many times the latest, which leaves out the model's own error
RECENT_NOISE_S = 0.5
SCALE_MEMORY_S = 1000.0  # of an output's variance: a sortie
WILD, ABRUPT = 5.0, 3.0  # deviations: from the prediction, as one normal sample in two million is, and from the last
BURST_SAMPLES, BURST_S = 7, 0.08  # a run of wild samples that is longer than either is a change
FOLLOWING_SAMPLES, FOLLOWING_SHARE = 4, 0.95  # so are so many, if one control's effect explains this share of them
ABSURD, ABSURD_SAMPLES = 100.0, 30.0  # beyond this size, it takes so many to be believed
LEAST_TYPICAL = 0.02  # without noise, the model's own errors are neither spikes nor changes
NOISELESS = 1e-3  # less noise than this is none: it comes from a simulation, and would leave the detail no penalty
STUCK_CHANCE = 1e-4  # a run of equal readings that is less likely than this is no measurement
UNSCREENED_SAMPLES = 20  # at the start, when nothing is typical yet
HINDSIGHT_SPIKE, HINDSIGHT_QUANTILE = 10.0, 0.6  # one of those is a spike if it lies so many of that quantile out
HINDSIGHT_VALUES = 3  # which takes more distinct values than this

# An input's noise is at most this share of its variance, and its effect at most this multiple of the residual's. No
# more than the last share of an input's own whitened motion is undone as noise.
NOISE_SHARE, IMPOSSIBLE_SHARE, MOST_UNDONE = 0.2, 2.0, 0.5

# Instruments
INSTRUMENT_LAGS_S = 0.0, 0.03, 0.08, 0.2, 0.5, 1.2  # whose sums can stand for a closed loop's response
TREND_S = 2.0  # slower motion of an input is the pilot's, and needs no instrument
FIRST_STAGE_RIDGE, FIRST_STAGE_KEPT = 1e-5, 0.02  # and the share of its sums that outlasts a fault
FEEDBACK_CORRELATION = 0.25  # the usual size of that between the residual and what the instruments leave of an input
MOTION_MEMORY_S = 300.0  # of the first stage, and of each input's mean slope and its motion against the noise
SLOPE_SAMPLES = 16  # between looks at those slopes

# Timing. These are deviations before any data
SHARED_SKEW_S, OWN_SKEW_S = 0.04, 0.005  # of all controls together or all states, and of each control
CONTROL_SKEW_SHARE = 0.5  # of what the states' skew seems to do to a control's slope. The rest is the gyros' own rates
COMMAND_SKEW_S = 0.0015  # in place of both for a command, whose lag is the likelier cause,
SKEW_TAIL_S = 0.06  # but it grows as the square of a shift over this, so that a real one is not held back
DOUBTFUL_LAG_SHARE = 0.5  # of what was learnt of a lag, which may be delay
MOST_FEIGNED_LAG = 4.0  # times what feedback could explain: the rest of a clean flight's lateness is sure
ROTOR_LEAD_S, LEAST_LEAD_S = 0.1, 0.015  # a rotor's acceleration torque over its steady one, and what is only a skew
LAG_ERROR, UNKNOWN_LAG_S, OWN_LAG_SHARE = (0.5, 0.02), 0.08, 0.25  # a share of the declared lag, and at least so many s
LOST_SHARE = 0.05  # of the time. With more lost in dropouts, commands are guesses, and a declared lag is kept
TIMING_FLOOR_S = 0.002  # what sampling leaves in any estimate
TIMING_BIAS = 0.3  # as BIAS_SHARES, of the phase. Instruments do not remove it
KNOWN_SLOPE = 0.3  # the relative deviation of a slope, beyond which it times nothing
CLEAR_SKEW = 2.5  # deviations, before a control is shifted, and between outputs that disagree
MOST_LEAD_S, MOST_SHIFT_S = 0.08, 0.25  # more is no skew between sensors
LAG_STEP, SHORTEST_LAG_SHARE = 2.0, 40.0  # the most that one step, and all steps, may divide a lag by
LARGE_MOVE_S = 0.01  # after which the filters start again
# Until a servo has followed faster commands, a step of more than the first may run it onto its rate limit. The error
# that this could cause fades with the second, counts so many times, and moves that limit within about the last.
FIRST_SLEWING_STEP, SLEW_MEMORY_S, SLEW_MARGIN, SLEW_LEARNING_S = 0.05, 0.2, 2.0, 1.0
# Half ranges a second. What a servo's own limit leaves undone is taken as a sum of what these would, each by a share
# of about the last.
TOP_SPEEDS, SLEW_SHARE = (1.6, 2.6, 4.2, 6.8, 11.0), 0.3
# Until twice the log evidence for a limit passes the second, those shares shrink by the first: enough to do nothing,
# but not to zero, where the evidence could not be read. A limit that matters reaches hundreds.
UNSHOWN_SLEW, SLEW_EVIDENCE = 1e-3, 25.0
MOST_TIMED_CONTROLS = 24  # of one output. With more, their columns would cost too much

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
NOVICE_SAMPLES = 400  # before which no input has shown its motion
EXPLORED_DEVIATIONS, EXPLORING_S = 5.0, 0.5  # until then, going further is a first move, and no surprise for so long

# The test for a change
FALSE_ALARM_HOURS = 100.0  # between false alarms on normal noise. Real noise has heavier tails, and the aim is ten
LOSS_BONUS = 7.0  # on the ratio of a control's loss of effect. They are few of the tests, and get most of that budget
# A change is announced once it has foretold later rows by this share of the threshold. A control's loss of effect needs
# less as the square of its onset's age under the last, since the model's own errors take time to pass for one.
CONFIRMATION, PROMPT_S = 0.6, 1.0
DISTINCT_ONSETS = 2.0  # that each block brings a fresh chance of one at
ONSETS, OLDEST_ONSET_S = 10, 30.0  # candidates, whose ages then differ by about a factor of two
LEAST_TESTED_SHARE = 0.7  # of the usual noise. The latest is too uncertain to go lower
LEAST_CHANGE = 0.25  # that counts as a fault, beyond the slack
GAIN_SLACK, OFFSET_SLACK = 0.06, 0.2  # a healthy model may be this wrong,
RISE_SLACK = 0.25  # and so much more where it understates a healthy control,
MISFIT_SLACK = 2.0  # and so many times what it usually is
CROSS_SLACK = 0.03  # of the other controls' effects, which err apart from it, in the slack of a control's gain
SHARING_BLOCKS, USUAL_SHARING = 1000.0, 1.2  # noise that outputs share is measured over so many; the slack covers this
YOUNG_S = 20.0  # up to about this age it may also be as wrong as its bias allows
STATE_CORRELATION = 0.35  # with the residual, which a state's own noise or feedback explains
MISFIT_WINDOW_S, MISFIT_MEMORY_S, MISFIT_CHANCE = 0.3, 30.0, 0.4  # that is measured so, beyond this share of chance
EFFECT_SHARE = 0.33  # offsets are measured against the output's deviation, or this share of its controls' effects
LEAST_SPREAD = 0.02  # of an input, so that a still one's slope is not free without bound
LEVERAGE_MARGIN = 2.0  # the model's variance is taken as this much larger, since it leaves out what it cannot represent
FIRST_LONG_RUN = 3.0  # the variance of the innovations' sums, over that of white ones, until it has been measured
DISTRUST = 3.0  # what multiplies it after an alarm that came to nothing
# Where a coarse cell has been flown for less than this long, and than this share of the usual, errors are no surprise.
FAMILIAR_S, FAMILIAR_SHARE, VISITS_MEMORY_S = 2.5, 1 / 3, 5.0
GAIN_CARRY = 3.0  # a gain carries over to such a place up to so many times better than a value does
USUAL_MISFIT, UNVERIFIED_S = 3.0, 1.0  # nor for so long after a fine cell whose residuals are so many times the noise
DOUBTFUL_RATIO, DOUBT_MARGIN = 10.0, 10.0  # a change is as likely as not this far below the threshold
DOUBTFUL_CHANCES, DOUBT_S = 18.0, 2.0  # a window's misfit beyond so many times chance is in doubt too, and fades so
MISFIT_RISE = 9.0  # the most times its usual value that a window counts for, or a change would soon be usual
# A change too small for an alarm is followed if it has lasted this long, holds this share of the usual misfit, and is
# at least this large.
TREND_WINDOW_S, LASTING_SHARE, LEAST_DRIFT = 10.0, 0.4, 0.03
MOST_DRIFT = 0.55  # a larger one would have raised an alarm, so it is some other error that shows in a weak signature

# Explanations of a change
GAIN_DEVIATION, OFFSET_DEVIATION = 1.2, 1.5  # of a change: dead and reversed surfaces are both within reach
GAIN_TAIL = 2.0  # times the first, once a gain is known to have changed, or a reversal would be served too weak
LARGE_CHANGE = 5.0  # beyond which the second grows with the residuals
GAINS_APART = (0.03, 0.0), (0.7, 3.0)  # the deviation between outputs' gains, alike or not, and log odds against each
GAIN_COST, COSTED_GAINS = 3.0, 3  # log odds against each further gain, up to so many
BIAS_COST, SLOPES_COST = 2.0, 9.0  # a failed surface is the likelier, and cannot wait until it has moved enough to show
MAX_PAIRED_CONTROLS = 8  # of more, so many are shortlisted, and otherwise gains are freed singly or all together
MOST_EXPLANATIONS, LEAST_ODDS = 8, 1e-3  # that count in the variance
MOST_FEIGNED_REVERSAL = 0.6  # a gain below minus this is believed whatever the feedback
LIMIT_SLACK = 0.1  # by which a gain's estimate may pass its limit
IDLE_EFFECT = 0.05  # of the slope that would be freed: a control's effect that small cannot explain a change
# The model's own error in a row: of the change, of the change in the block in which it began, and of all effects.
CHANGE_ERROR, ONSET_ERROR, EFFECT_ERROR = 0.08, 0.3, 0.05
NOISE_PRIOR_ROWS, TRIAL_ROWS = 4.0, 6  # the noise as it was counts as so many; so many more may tell another story
EARLIER_SHARE = 0.5  # of their weight, that rows keep each time as many more have come: a fault may unfold unnoticed

# Following a change
SETTLING_S = 1.5, 10.0  # learning pauses for the first, or for up to the second
CERTAIN, SETTLED_GAIN = 0.95, 0.1  # until the controls are so surely known, and their gains to within this
VAGUE_SLOPE = 0.2  # the relative deviation of a control's slope, beyond which its gain is not left free after that
RECURRING_S, MOST_RECURRENCES = 45.0, 2  # alarms so close together, more often than this, are no change of gain
SAME_FAULT_S = 3.0  # a change so soon after another is no new event,
CLEAR_GAIN_CHANGE, CLEAR_DEVIATIONS = 0.2, 4.0  # unless a gain is off by both of these
UNEXPLAINED = 2.0  # times the noise's variance: what is left is then a change of shape
RESHAPED_SHARES = 0.1, 0.2  # what is no gain inflates the covariance above these shares of the output and the change
LEARNABLE_GAIN, RESHAPED_MISFIT = 0.5, 0.5  # after that, the least gain, and the share of the change still in doubt
RESHAPED_NOISE = 0.01  # of that change: the least noise that relearning assumes
# A surface's gain may differ from place to place by this share of what it has lost. That is measured at so many nodes
# along an input, each of which forgets what would make it surer than the last.
UNEVEN_LOSS, GAIN_NODES, SUREST_LOCAL_GAIN = 0.6, 11, 0.05
NODE_CHANCES = 4.0  # over a node's information: a loss there counts beyond nearly three of its deviations
SHAPE_DRIFT = 100.0  # the prior expects mostly slopes, but what the tracker leaves of a change is mostly shape
SHARED_ERROR_S = 1.0  # a change of shape errs alike for so long, so it outweighs as many samples' noise
# Splines are mirrored once a gain has been past this, by so many of its deviations, so long after the alarm.
REVERSED_GAIN, REVERSED_DEVIATIONS, MIRROR_AGE_S = 0.2, 3.0, 0.5
RECOVERY_SAMPLES = 10  # between the mirrors of two full-sized outputs, so that no one call pays for all

# Actuators
SLOWEST_LAG_S, SLOWEST_SPEED = 0.5, 0.3  # expected of one that has not yet shown its own
LEAST_RESPONSE, DEAD_TIME_S = 0.5, 0.04  # it has failed below this share of its pace, for longer than this explains
LEAST_PLAY, PLAY_DEVIATIONS = 0.03, 3.0  # a miss within either is none
SHOWN_TRAVEL = 0.2  # that shows where its stops are, or in one RECOVERY_S that it works again
SPEED_MEMORY_S, RECOVERY_S, STILL_RESPONSE = 0.02, 0.5, 0.1

# What can be trusted
YOUNG_SAMPLES = 100.0  # with so few, the prior's scale and the noise are guesses, and the covariance counts double
# The share of the worst bias that feedback and noisy inputs could cause which counts as a deviation: without
# instruments, with them, and with them for a command, whose lag's columns they leave as they are.
BIAS_SHARES = 0.42, 0.16, 0.32
IMITATION = 0.65  # of the noise over the motion that no spline imitates, since only a part of that answers the noise
MISFIT_MARGIN = 2.5  # times the misfit's variance, since windows average much of it away
# With `polish` off, a derivative is off by the first of these over the samples learnt, and at worst by the second.
BARE_START_SAMPLES = 50.0, 300.0
TREND_CHANCES = 2.0  # over the long window's information: its misfit counts beyond two of its deviations
LEAST_MISFIT = 0.018  # of a derivative: what sampling a flight leaves, and no window can show
# A derivative is identified when its deviation is below this share of its healthy size,
IDENTIFIED_DEVIATION = 0.16
NEGLIGIBLE_DEVIATION = 0.1  # or changes the noiseless output by less than this over its input's half range
