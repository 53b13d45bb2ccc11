"""Texas Instruments' INA3221, which meters three supplies."""

from isapca.sensors.chips import reads_a_second
from isapca.sensors.i2c import Device
from isapca.sensors.registers import RegisterChip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table, Wiring
    from isapca.sensors.registers import Writes

ADDRESSES = range(0x40, 0x44)
IDENTITY = 0xFF, 2, (0x3220,)


class Sensor(RegisterChip):
    blocks = [(register, 2) for register in range(1, 7)]  # its register pointer does not advance

    def __init__(self, table: "Table", config: "Table", hardware: "Wiring") -> None:
        # A round of six conversions takes 6.6 ms. Average as many rounds as fit between two reads.
        rounds = (1, 4, 16, 64, 128)
        self._average = sum(0.0066 * count * reads_a_second(table, config) <= 1 for count in rounds[1:])
        self.settle_ms = 8 * rounds[self._average]
        shunts = table.get("shunt", 0.1)
        fields = []
        for i, ohms in enumerate(shunts if isinstance(shunts, list) else [shunts] * 3):
            # Steps of 40 uV and 8 mV, above three bits that are always zero.
            fields += [("current_%d" % (i + 1), "A", 5e-6 / ohms), ("voltage_%d" % (i + 1), "V", 0.001)]
        super().__init__(table, Device(table, config, hardware, ADDRESSES, IDENTITY), fields)

    def setup(self, part: int) -> "Writes":
        return ((0x00, bytes((0x71 | self._average << 1, 0x27))),)  # all inputs, 1.1 ms each, continuously
