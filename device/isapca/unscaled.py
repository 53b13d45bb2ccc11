"""The scaler of a model that takes channels as they are."""

from array import array

from isapca.scaler import Scaler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from isapca.rows import Rows


class SharedScaler(Scaler):
    """All channels have the scale of the widest. It keeps the arithmetic in range, and changes no loading."""

    standardize = False

    def admit(self, rows: "Rows", age: int) -> bool:
        return super().admit(rows, age) and self._equalise()

    def survey(self, rows: int, share: float) -> bool:
        return super().survey(rows, share) and self._equalise()

    def wanted(self, variances: array) -> "Sequence[float]":
        return [max(variances)] * len(variances)

    def _equalise(self) -> bool:
        widest = max(self.scale)
        for channel, scale in enumerate(self.scale):
            if scale != widest:
                self.resize(channel, self.origin[channel], widest)
        return True
