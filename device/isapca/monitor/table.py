"""What both sets of the monitor's kernels agree on.

A `Table` has a few numbers for each of 2d + k signals: the d scaled channels, their d residuals and the k scores. A
signal's surprise is `gain * (value - mean) - carry * (previous - mean)`, about 1 in size while all is well, and its
level is the smoothed square of that. `arrays` documents the table's methods.
"""

# Each is in units of the scaled channels. The three variances are those of the signal about its mean, of its step from
# one row to the next, and of its average over an epoch (about 32 rows) about its mean.
MEAN, PREVIOUS, TOTAL, LEVEL, GAIN, CARRY, VARIANCE, STEP_VARIANCE, SLOW_VARIANCE = range(9)
FIELDS = 9

EPOCH = 32  # rows between lessons, and the most that a table watches at once
