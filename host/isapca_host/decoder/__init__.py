"""The reading end of the wire: frames, their tokens, and blocks in either mode."""

from isapca_host.decoder.decoder import Decoder

__all__ = ["Decoder"]
