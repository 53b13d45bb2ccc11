import binascii
from array import array

from planted import Planted, apart, block_of

from isapca import kernels
from isapca.kernels.choice import choose, self_test

NAN, INF = float("nan"), float("inf")


def numbers(count, seed=1, size=1.0):
    source = Planted(1, 1, seed=seed)
    return [source.uniform() * size for _ in range(count)]


def dot(a, b):
    return sum(x * y for x, y in zip(a, b))


def split(values, length):
    return [list(values[i : i + length]) for i in range(0, len(values), length)]


def test_the_self_test_passes_and_notices_a_broken_product():
    kernel = kernels.current()
    assert self_test(kernel)
    mix, kernel.mix = kernel.mix, lambda weights, stack, out=None: kernel.times(mix(weights, stack), 1.1)
    try:
        assert not self_test(kernel)
    finally:
        kernel.mix = mix


def test_a_set_that_cannot_run_is_passed_over_with_the_reason():
    kernel = kernels.current()

    def use(name):
        if name != kernel.NAME:
            raise ImportError("absent")

    name, why = choose(use, lambda: kernel)
    assert name == kernel.NAME and "absent" in why


def test_packing_keeps_values_of_any_size():
    kernel = kernels.current()
    for size in (1e-25, 1, 1e25):
        values = numbers(15, size=size)
        stack = kernel.pack(values, 3)
        assert apart(kernel.unpack(stack), values) < 1e-6 * size
        assert apart(kernel.unpack(stack, True), [values[i % 3 * 5 + i // 3] for i in range(15)]) < 1e-6 * size


def test_products_match_plain_python():
    kernel = kernels.current()
    for count, terms, length in ((1, 1, 1), (3, 9, 17), (2, 40, 8)):
        a, b = numbers(count * terms, 2, 1e3), numbers(terms * length, 3, 1e-2)
        columns = list(zip(*split(b, length)))
        expected = [dot(row, column) for row in split(a, terms) for column in columns]
        mixed = kernel.mix(kernel.pack(a, count), kernel.pack(b, terms))
        crossed = kernel.cross(kernel.pack(a, count), kernel.pack([x for column in columns for x in column], length))
        assert apart(kernel.unpack(mixed), expected) < 0.1
        assert apart(kernel.unpack(crossed), expected) < 0.1


def test_sums_of_the_largest_values_do_not_wrap():
    kernel = kernels.current()
    for value in (1.0, -1.0, 1.99999):
        stack = kernel.pack([value] * 1024, 2)
        assert apart(kernel.unpack(kernel.cross(stack, stack)), [512 * value * value] * 4) < 5
        assert apart(kernel.energies(stack), [512 * value * value] * 2) < 5
        assert abs(kernel.energy(kernel.pack([value] * 1024, 2)) - 1024 * value * value) < 5
        mixed = kernel.mix(kernel.pack([value] * 256, 1), kernel.pack([value] * 512, 256))
        assert apart(kernel.unpack(mixed), [256 * value * value] * 2) < 3


def test_scaling_saturates_and_flags():
    kernel = kernels.current()
    rows = [[101325.5, 0.0, 3e38, NAN, -1e-12], [101324, -5.0, -1e30, INF, 3e-12], [101325, 1e-40, 1, 2, 0]]
    origin, scales = array("f", [101325, 1, 0, 1, 0]), array("f", [0.5, 2, 1, 1, 1e-12])
    block, clipped, missing = kernel.scale(block_of(rows), origin, scales, kernel.pack([0, 0.5, 0, 0, 0], 1))
    assert (clipped, missing) == ([2], [3])
    assert apart(kernel.unpack(block), [1, -2, 0, -1, -3.5, -1, 16, -16, 1, 0, 0, 1, -1, 3, 0]) < 0.01


def test_a_column_comes_sorted_without_its_missing_readings():
    rows = block_of([[x, NAN] for x in (2, -1, NAN, 0, -8, 3e38, 0.5, -INF, -1, 7)])
    assert list(kernels.current().column(rows, 0, 2)) == [-8, -1, -1, 0, 0.5, 2, 7]
    assert not kernels.current().column(rows, 1, 2)


def test_a_blend_takes_steps_far_smaller_than_its_values():
    kernel = kernels.current()
    stack, target = kernel.pack([1.0, -2.0], 1), kernel.pack([3.0, 0.0], 1)
    for _ in range(100):
        kernel.blend(stack, target, 1e-4, 1e-4)
    assert apart(kernel.unpack(stack), [1.0199, -1.9801]) < 2e-4


def test_thresholds():
    kernel = kernels.current()
    values = [1, -0.3, 0.1, 0.01, -0.04, 0.02]
    kept = kernel.unpack(kernel.threshold(kernel.pack(values, 2), 0.28))
    assert [x != 0 for x in kept] == [True, True, False, False, True, True]
    assert apart(kernel.unpack(kernel.shrink(kernel.pack(values, 2), 0.2)), [0.8, -0.1, 0, 0, 0, 0]) < 1e-4
    assert apart(kernel.unpack(kernel.cube(kernel.pack(values, 2))), [x**3 for x in values]) < 1e-3


def test_orthonormalising_copes_with_dependent_vectors():
    kernel = kernels.current()
    a, b = numbers(12, 4), numbers(12, 5)
    nearly = [x + 0.003 * y for x, y in zip(a, b)]
    for vectors in ([a, b], [a, nearly], [a, a, a], [[0] * 12, a], [[0] * 3] * 3, [[1e-9 * x for x in a], b]):
        k = len(vectors)
        basis, norms = kernel.orthonormalise(kernel.pack([x for vector in vectors for x in vector], k))
        assert apart(kernel.unpack(kernel.cross(basis, basis)), [i % (k + 1) == 0 for i in range(k * k)]) < 2e-3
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
    sums, offset, checksum = kernel.pack([0] * (3 * width), 3), kernel.pack(values[1 : width + 1], 1), 0
    for _ in range(4):
        basis = kernel.orthonormalise(sums)[0]
        block = kernel.scale(rows, origin, scales, kernel.times(offset, 1 / 64))[0]
        kernel.blend(sums, kernel.cross(kernel.mix(basis, block), block), 0.25, 0.375)
        sparse = kernel.threshold(kernel.cube(basis), 0.125)
        for stack in block, sums, sparse:
            checksum = binascii.crc32(kernel.unpack(stack), checksum)
    assert abs(kernel.energy(block) - 3610) < 5
    assert kernel.NAME != "integers" or checksum == 2667669646, checksum
