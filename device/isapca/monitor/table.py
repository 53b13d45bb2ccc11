"""What both sets of the monitor's kernels agree on.

A `Table` has a few numbers for each of 2d + k signals: the d scaled channels, their d residuals and the k scores. A
signal's surprise is `gain * (value - mean) - carry * (previous - mean)`, about 1 in size while all is well, and its
level is the smoothed square of that. Levels move once for each group of rows. A channel has a value in every row, but
residuals and scores only one for the whole group, which makes their products four times cheaper.
"""

# The three variances are those of the signal about its mean, of its step from one value to the next, and of its
# average over an epoch about its mean.
MEAN, PREVIOUS, TOTAL, LEVEL, GAIN, CARRY, VARIANCE, STEP_VARIANCE, SLOW_VARIANCE = range(9)
FIELDS = 9

ANY_LEVEL = 8000.0  # as a bound on what is learned, this means everything

GROUP = 4
EPOCH = 32  # rows between lessons, and the most that a table watches at once
