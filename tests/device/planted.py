"""Seeded rows with known groups of channels, the same on every runtime."""

from array import array

from isapca.rows import Rows


class Planted:
    """Channel i follows cause i % k, with its own gain, level and noise."""

    def __init__(self, width, k, noise=0.1, seed=1):
        self.width, self.k, self.noise, self.seed = width, k, noise, seed
        self.gains = [10.0 ** (i % 5 - 2) for i in range(width)]

    def uniform(self):
        """Has variance 1."""
        self.seed = (self.seed * 1597 + 51749) % 244944
        return (self.seed - 122472) * 1.4142e-5

    def row(self):
        causes = [self.uniform() for _ in range(self.k)]
        return [(causes[i % self.k] + self.noise * self.uniform() + i % 9) * self.gains[i] for i in range(self.width)]

    def rows(self, count):
        return [self.row() for _ in range(count)]

    def train(self, pca, blocks):
        for _ in range(blocks):
            pca.partial_fit(self.rows(32))
        return pca

    def error(self, pca, count=32):
        """Mean squared error on fresh rows, as a share of each channel's variance."""
        rows = self.rows(count)
        rebuilt = listed(pca.inverse_transform(pca.transform(rows)))
        total = sum(((a - b) / g) ** 2 for x, y in zip(rows, rebuilt) for a, b, g in zip(x, y, self.gains))
        return total / (count * self.width)


def listed(matrix):
    if isinstance(matrix, (list, tuple, array)):
        return [list(row) if isinstance(row, array) else row for row in matrix]
    return matrix.tolist()


def block_of(rows):
    return Rows(memoryview(array("f", [x for row in rows for x in row])), len(rows))


def apart(a, b):
    """The largest difference between two equally long sequences, or matrices."""
    a, b = listed(a), listed(b)
    assert len(a) == len(b)
    gaps = [apart(x, y) if isinstance(x, list) else abs(x - y) for x, y in zip(a, b)]
    assert all(gap == gap for gap in gaps)
    return max(gaps)


def refusal(call, *arguments, **settings):
    """The message of the ValueError that the call must raise."""
    try:
        call(*arguments, **settings)
    except ValueError as error:
        return str(error)
    raise AssertionError("accepted %r %r" % (arguments, settings))
