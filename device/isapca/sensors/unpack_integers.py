"""Registers to floats without floating-point arithmetic, which costs 30 us and 16 bytes of garbage for each."""

from isapca.kernels.portable import micropython, ptr8, ptr32


@micropython.viper
def unpack(data: ptr8, out: ptr32, scales: ptr32, count: int, big_endian: int, bits: int) -> int:
    """As `unpack_arrays.unpack`. The scales are positive."""
    span = 1 << bits
    most = 0
    for i in range(count):
        size = (data[2 * i + 1 - big_endian] << 8 | data[2 * i + big_endian]) & (span - 1)
        word = 0
        if size:
            if 2 * size >= span:
                size = span - size
                word = 256  # the sign, which sits above the exponent
            if size > most:
                most = size
            word += scales[i] >> 23
            mantissa = scales[i] & 0x7FFFFF | 0x800000
            while size < 0x4000:
                size <<= 1
                word -= 1
            product = size * (mantissa >> 9) + (size * (mantissa & 511) >> 9)
            if product >> 29:
                product >>= 1
                word += 1
            # The product is 2**14 times too large, and its leading bit adds one to the exponent.
            word = (word + 13 << 23) + (product + 16 >> 5)
        out[i] = word
    return most
