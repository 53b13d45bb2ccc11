import binascii
from array import array

from planted import Planted, apart, block_of

from isapca import kernels
from isapca.kernels import BLOCK_BITS, LIMIT, MISSING, OFFSET_BITS, UNIT_BITS, bits_for

NAN, INF = float("nan"), float("inf")


def numbers(count, seed=1, size=1.0):
    source = Planted(1, 1, seed=seed)
    return [source.uniform() * size for _ in range(count)]


def dot(a, b):
    return sum(x * y for x, y in zip(a, b))


def split(values, length):
    return [list(values[i : i + length]) for i in range(0, len(values), length)]


def stack(values, count, bits):
    kernel = kernels.current()
    return kernel.pack(values, kernel.zeros(count, len(values) // count, bits))


def test_the_self_test_passes_and_notices_a_broken_product():
    kernel = kernels.current()
    assert kernels.gives_known_answers(kernel)
    cross, kernel.cross = kernel.cross, lambda *stacks: [cross(*stacks), cross(*stacks)]
    try:
        assert not kernels.gives_known_answers(kernel)
    finally:
        kernel.cross = cross


def test_values_come_back_as_they_went_in():
    kernel = kernels.current()
    for size in (1e-3, 1, 1e6):
        values = numbers(15, size=size)
        packed = stack(values, 3, bits_for(2 * size))
        assert apart(kernel.unpack(packed), values) < 1e-6 * size
        kernel.put(packed, 2, 1, -size)
        assert abs(kernel.get(packed, 2, 1) + size) < 1e-6 * size
    packed = stack([1, -0.5, 0.25, 0], 2, BLOCK_BITS)
    integers = kernel.fixed(packed, BLOCK_BITS)
    assert (integers[1], integers[kernel.stride(2)]) == (-256, 128)
    integers[0] = -1024
    assert list(kernel.unpack(kernel.unfixed(integers, packed, BLOCK_BITS))) == [-2, -0.5, 0.25, 0]


def test_products_match_plain_python():
    kernel = kernels.current()
    for count, terms, length in ((1, 1, 1), (3, 9, 17), (2, 40, 8)):
        a, b = numbers(count * terms, 2, 0.5), numbers(terms * length, 3, 4)
        columns = list(zip(*split(b, length)))
        expected = [dot(row, column) for row in split(a, terms) for column in columns]
        left, sums = stack(a, count, UNIT_BITS), stack([1] * (count * length), count, 16)
        mixed = kernel.mix(left, stack(b, terms, BLOCK_BITS), kernel.zeros(1, 1, BLOCK_BITS))
        assert apart(kernel.unpack(mixed), expected) < 0.02
        kernel.cross(left, stack([x for column in columns for x in column], length, BLOCK_BITS), sums)
        assert apart(kernel.unpack(sums), [x + 1 for x in expected]) < 0.02
        turned = stack([x for column in zip(*split(a, terms)) for x in column], terms, UNIT_BITS)
        kernel.subtract(mixed, turned, stack(b, terms, BLOCK_BITS))
        assert apart(kernel.unpack(mixed), [0] * len(expected)) < 0.02


def test_the_largest_values_that_a_model_meets_do_not_wrap():
    kernel, width = kernels.current(), 256
    for value in (LIMIT, -LIMIT):
        block, basis = stack([value] * (width * 8), width, BLOCK_BITS), stack([1 / 16] * width, 1, UNIT_BITS)
        scores = kernel.mix(basis, block, kernel.zeros(1, 8, bits_for(16 * LIMIT, 15)))
        assert list(kernel.unpack(scores)) == [16 * value] * 8
        products = kernel.zeros(1, width, bits_for(8 * 16 * LIMIT * LIMIT))
        kernel.cross(scores, block, products)
        assert kernel.get(products, 0, width - 1) == 8 * 16 * value * value


def test_moments_and_limits():
    kernel, values = kernels.current(), numbers(22, 4, 9)
    block, sums, squares = stack(values, 2, BLOCK_BITS), stack([1, 1], 1, 12), stack([1, 1], 1, 12)
    kernel.moments(block, sums, squares)
    assert apart(kernel.unpack(sums), [1 + sum(part) for part in split(values, 11)]) < 0.02
    assert apart(kernel.unpack(squares), [1 + dot(part, part) for part in split(values, 11)]) < 0.2
    block = stack([3, 1, 2, 2, 2, -4, -5, -5, -5, -6, 1, 1, 1, 1, 1], 3, BLOCK_BITS)
    for lows, highs, channels in ((1, -6, 1), (3, -4, 1), []), ((1, -5, 2), (2, -4, 3), [0, 1, 2]):
        assert kernel.outside(block, *[array("i", [512 * x for x in ends]) for ends in (lows, highs)]) == channels
    assert list(kernel.column(block, 0)) == [1536, 512, 1024, 1024, 1024]


def test_scaling_saturates_and_flags_and_gaps_are_filled():
    kernel = kernels.current()
    rows = [[101325.5, 0.0, 3e38, NAN, -1e-12], [101324, -5.0, -1e30, INF, 3e-12], [101325, 1e-40, 1, 3, 0]]
    origin, scales = array("f", [101325, 1, 0, 1, 0]), array("f", [0.5, 2, 1, 1, 1e-12])
    offset = stack([0, 0.5, 0, 0, 0], 1, OFFSET_BITS)
    block, saturated, missing = kernel.scale(block_of(rows), origin, scales, offset, None)
    assert (saturated, missing) == ([2], [3])
    assert apart(kernel.unpack(block), [1, -2, 0, -1, -3.5, -1, 16, -16, 1, MISSING, MISSING, 2, -1, 3, 0]) < 0.01
    assert (kernel.beyond(block, 2, LIMIT), kernel.beyond(block, 1, LIMIT)) == ([0, 1], [])
    kernel.fill(block, [2, 3], MISSING)
    assert apart(kernel.unpack(block)[6:12], [16, -16, 1, 2, 2, 2]) < 0.01
    kernel.fill(block, [2, 3], 1.5)
    assert apart(kernel.unpack(block)[6:12], [1, 1, 1, 0, 0, 0]) < 0.01


def test_a_blend_takes_steps_far_smaller_than_its_values():
    kernel = kernels.current()
    blended, target = stack([1.0, -2.0], 1, 24), stack([3.0, 0.0], 1, 9)
    for _ in range(100):
        kernel.blend(blended, target, 1e-4, 1e-4)
    assert apart(kernel.unpack(blended), [1.0199, -1.9801]) < 2e-4


def test_one_element_of_some_vectors_is_amplified_and_held_within_a_limit():
    kernel, values = kernels.current(), [3, 7, -40, 7, 0.25, 7, 9, 7]
    for gain, shift in (0.7, 2), (5, -1), (1e-20, 0.5), (1e20, 0), (0, 0), (1, -1e20):
        table = stack(values, 4, 13)
        kernel.amplify(table, 0, gain, shift, b"\2\0\1", 100)
        wanted = [max(-100, min(x * gain + side * shift, 100)) for x, side in ((3, 1), (-40, -1), (0.25, 0))]
        assert apart(kernel.unpack(table, True), wanted + [9, 7, 7, 7, 7]) < 0.002


def test_thresholds():
    kernel, values = kernels.current(), [1, -0.3, 0.1, 0.01, -0.04, 0.02]
    kept, shrunk = stack(values, 2, UNIT_BITS), stack(values, 2, 20)
    sharp = kernel.sharpen(kept, 0.5, kernel.zeros(2, 3, 0))
    assert apart(kernel.unpack(sharp), [(x + x**3) / 2 for x in (1, -0.3, 0.1, 0.25, -1, 0.5)]) < 3e-3
    kernel.threshold(kept, 0.28)
    assert [x != 0 for x in kernel.unpack(kept)] == [True, True, False, False, True, True]
    kernel.shrink(shrunk, 0.2)
    assert apart(kernel.unpack(shrunk), [0.8, -0.1, 0, 0, 0, 0]) < 1e-4


def test_orthonormalising_copes_with_dependent_vectors():
    kernel = kernels.current()
    a, b = numbers(12, 4), numbers(12, 5)
    nearly = [x + 0.003 * y for x, y in zip(a, b)]
    for vectors in ([a, b], [a, nearly], [a, a, a], [[0] * 12, a], [[0] * 3] * 3, [[1e-4 * x for x in a], b]):
        k, length = len(vectors), len(vectors[0])
        given, gram = stack([x for vector in vectors for x in vector], k, 24), kernel.zeros(k, k, 20)
        basis, norms = kernel.orthonormalise(given, kernel.zeros(k, length, UNIT_BITS))
        kernel.cross(basis, basis, gram)
        assert apart(kernel.unpack(gram), [i % (k + 1) == 0 for i in range(k * k)]) < 2e-3
        assert abs(norms[0] - dot(vectors[0], vectors[0]) ** 0.5) < 1e-3


def test_the_integers_are_the_same_on_every_port():
    """The checksum comes from an emulated RP2040, and holds the 64-bit unix port to a board's arithmetic."""
    kernel = kernels.current()
    source, width = Planted(1, 1), 21
    values = []
    for i in range(30 * width):
        source.uniform()
        values.append((source.seed - 122472) / 4096 * (1000 if i % 97 == 0 else 1))
    rows = block_of(split(values, width))
    origin, scales = array("f", [i - 9 for i in range(width)]), array("f", [i + 5 for i in range(width)])
    offset, checksum = stack([x / 64 for x in values[1 : width + 1]], 1, OFFSET_BITS), 0
    moments, products, basis = (kernel.zeros(3, width, bits) for bits in (18, 12, UNIT_BITS))
    sums, squares = (kernel.zeros(1, width, BLOCK_BITS) for _ in range(2))
    for _ in range(4):
        basis = kernel.orthonormalise(moments, basis)[0]
        block = kernel.scale(rows, origin, scales, offset, None)[0]
        kernel.fill(block, [0, 1], LIMIT)
        scores = kernel.mix(basis, block, kernel.zeros(3, 30, 8))
        kernel.cross(scores, block, products)
        kernel.blend(moments, products, 1 / 128, 0.375)
        sparse = kernel.sharpen(basis, 0.5, kernel.zeros(3, width, 0))
        kernel.threshold(sparse, 0.125)
        kernel.subtract(block, basis, scores)
        kernel.moments(block, sums, squares)
        for each in block, moments, sparse, sums, squares:
            checksum = binascii.crc32(kernel.unpack(each), checksum)
    assert kernel.NAME != "integers" or checksum == 3292750647, checksum
