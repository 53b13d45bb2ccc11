"""The layouts of control messages, for both ends of the link. docs/control.md has the rules."""

VERSION = 1
REVISION = 2  # of what a board understands within that version. The first firmware does not say its own

# From the host.
ACK, ACK_LAYOUT, ACK_SIZE = 65, "<BIQB", 14  # run, position, flags; then any bookmark
AGAIN, LEAVING = 1, 2
PUT, GET, CLOCK = 80, 71, 84  # a part of a request; a call for a part of its reply; a call for the time

# From the board.
MARK, MARK_LAYOUT = 77, "<BBIQIIB"  # version, run, start, length, CRC, whether nothing older is kept
REPLY, FAULT = 82, 70  # a part of a reply; text that says why the firmware is not running
BUSY = 66  # a stream on the other port has the board

PART_LAYOUT, PART_SIZE = "<BIII", 13  # request number, offset, total size; then the part's bytes
TIME_SIZE = 6  # a call for the time may end in the host's own, as Unix milliseconds
MAX_REQUEST = 1 << 20
