"""Whatever happens to the bytes, no wrong row is delivered and every lost row is counted."""

import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isapca.rows import Rows
from isapca.wire import frames
from isapca.wire.encoder import CHANGES, KEY_BLOCKS, RESIZED
from isapca.wire.writer import CONTEXTS, EVEN_ODDS, NUMBER, SIGNED, Writer
from isapca_host.decoder import Decoder
from isapca_host.decoder.frames import MAX_FRAME, control_payload, unstuff
from isapca_host.decoder.tokens import Tokens
from isapca_host.errors import UserError
from isapca_host.items import Block, Event, Evidence, Gap, Schema

seeded = settings(max_examples=200, deadline=None, derandomize=True, database=None)
SIZE, BLOCKS = 8, 3 * KEY_BLOCKS


@pytest.fixture(scope="module", params=[None, 0.05], ids=["scores", "bounded"])
def sent(request, trip, process):
    rows = process(SIZE * BLOCKS, 4)
    rows[100:300, 1], rows[700, 2] = np.nan, 1e12
    sent = trip(rows, 2, request.param, SIZE)
    sent.truth = sent.values
    return sent


def of(kind, items):
    return [item for item in items if isinstance(item, kind)]


def decode(wire, truth, rng=None):
    """Feeds pieces of any size, checks every row and the accounts, and returns the decoder."""
    decoder, items, at = Decoder(), [], 0
    while at < len(wire):
        size = rng.choice([1, 7, 500, 5000]) if rng else len(wire)
        items += decoder.feed(wire[at : at + size])
        at += size
    items += decoder.close()
    slot = None
    for item in of(Block | Gap, items):
        if isinstance(item, Block):
            assert slot in (None, item.slots[0])
            assert np.array_equal(item.values, truth[item.slots], equal_nan=True)
            slot = item.slots[-1] + 1
        else:
            assert (item.slot, item.cause) == (slot, "lost") and (item.rows or item is items[-1])
            slot += item.rows or 0
    assert decoder.health.lost_rows == sum(gap.rows or 0 for gap in of(Gap, items))
    return decoder


@pytest.mark.parametrize("fault", ["flip", "drop", "insert", "burst"])
def test_damaged_bytes(sent, fault):
    start, end = len(b"".join(sent.frames[:2])), len(b"".join(sent.frames[:-KEY_BLOCKS]))
    for seed in range(12):
        rng, wire = random.Random(seed), bytearray(sent.wire)
        for at in sorted(rng.sample(range(start, end - 300), rng.randint(1, 4)), reverse=True):
            if fault == "flip":
                wire[at] ^= 1 << rng.randrange(8)
            elif fault == "insert":
                wire.insert(at, rng.randrange(256))
            else:
                wire[at : at + rng.choice([1, 200])] = rng.randbytes(40 * (fault == "burst"))
        health = decode(bytes(wire), sent.truth, rng).health
        assert health.rows + health.lost_rows == SIZE * BLOCKS and health.lost_rows == SIZE * health.lost_frames


def test_a_lost_frame_costs_its_chain_and_asks_for_a_restart(sent):
    decoder = Decoder()
    decoder.feed(b"".join(sent.frames[:20]))
    assert not decoder.needs_restart
    assert decoder.feed(sent.frames[21]) == [] and decoder.needs_restart
    assert 0 < decode(b"".join(sent.frames[:20] + sent.frames[21:]), sent.truth).health.lost_rows < SIZE * KEY_BLOCKS


def test_a_delta_with_the_right_low_bits_from_another_chain_is_refused(sent):
    assert decode(b"".join(sent.frames[:20] + sent.frames[20 + 128 :][:5]), sent.truth).health.rows == 19 * SIZE


def test_a_loss_at_the_end_is_marked(sent):
    decoder = Decoder()
    decoder.feed(b"".join(sent.frames[:20] + sent.frames[21:23]))
    assert [(gap.slot, gap.rows) for gap in decoder.close()] == [(19 * SIZE, None)]


def test_text_between_frames_costs_nothing(sent):
    rng = random.Random(0)
    texts = [
        b"",
        b">>> ",
        b"Traceback (most recent call last):\r\n" * 40,
        "\x1b]0;\U0001f40d 9.2\x1b\\".encode(),
        b"\0",
    ]
    wire = b"".join(rng.choice(texts) + frame for frame in sent.frames)
    assert decode(wire, sent.truth, rng).health.rows == SIZE * BLOCKS


def test_frames_sent_again_mend_a_loss_and_come_out_once(sent):
    health = decode(b"".join(sent.frames[:20] + sent.frames[21:30] + sent.frames), sent.truth).health
    assert (health.rows, health.lost_frames) == (SIZE * BLOCKS, 0)


def test_joining_in_the_middle_waits_for_a_restart(trip, process):
    sent = trip(process(320))
    sent.encoder.event({"kind": "alarm", "slot": 3})
    sent.encoder.restart()
    sent.add(process(64))
    decoder = Decoder()
    items = decoder.feed(sent.wire[333:])
    assert [block.slots[0] for block in of(Block, items)] == [320, 352] and len(of(Event, items)) == 1
    assert not of(Gap, items) and decoder.health.lost_frames == 0


def test_a_restarted_board_is_never_decoded_against_the_old_one(trip, process):
    old, new = trip(process(64)), trip(process(128, seed=1), boot=8)
    decoder = Decoder()
    decoder.feed(old.wire)
    assert decoder.feed(b"".join(new.frames[1:])) == [] and decoder.needs_restart
    items = decoder.feed(new.wire)
    assert [(gap.rows, gap.cause) for gap in of(Gap, items)] == [(None, "restart")] and len(of(Block, items)) == 4


def test_names_events_and_evidence_arrive_as_they_were(trip, process):
    names = ["", "é" * 200, "é" * 200 + "x", "è", 'a"\n\0', "=1+1"]
    sent, readings = trip(process(8, 6), names=names), process(100, 6).astype("f4")
    sent.encoder.event({"kind": "alarm", "slot": 4, "boot": 3, "channels": names[:2]})
    sent.encoder.evidence(Rows(readings.reshape(-1).data, 100, 10, ((50, 5),)))
    items = Decoder().feed(sent.wire)
    assert of(Schema, items)[0].names == names
    assert of(Event, items) == [Event("alarm", 4, 2.0, {"channels": names[:2]}, True, 3)]
    assert (np.concatenate([part.values for part in of(Evidence, items)]) == readings).all()
    assert [slot for part in of(Evidence, items) for slot in part.slots] == [*range(10, 60), *range(65, 115)]


def test_a_newer_version_is_refused():
    with pytest.raises(UserError, match="version 3"):
        Decoder().feed(frames.pack(bytes([frames.SCHEMA, 3])))


@seeded
@given(st.binary(max_size=40), st.integers(0, 600))
def test_any_payload_survives_framing(head, run):
    payload = b"\1" * run + head
    assert control_payload(frames.control(payload).strip(b"\0")) == payload


@seeded
@given(
    st.lists(st.tuples(st.integers(0, CONTEXTS - 1), st.integers(0, 20), st.integers(1 - 2**28, 2**28 - 1)), min_size=1)
)
def test_any_tokens_survive_the_range_coder(listed):
    listed = [
        (context | plain << 8, value if context >= SIGNED else abs(value)) for context, plain, value in listed
    ] * 9
    writer = Writer()
    writer.begin(1)
    for token in listed:
        writer.put(*token)
    take = Tokens(bytes(writer.finish()[1:-4]), [EVEN_ODDS] * (8 * CONTEXTS)).take
    assert [(context, take(context)) for context, _ in listed] == listed


@pytest.mark.filterwarnings("error")
def test_fuzzed_frames_with_a_good_crc_never_raise(sent):
    sent.encoder.event({"kind": "alarm", "slot": 3})
    sent.encoder.evidence(Rows(np.zeros(8, "f4").data, 2))
    bodies = [unstuff(frame.strip(b"\0"))[:-4] for frame in sent.frames[:4] + sent.frames[-2:]]
    del sent.frames[-2:]
    rng, blocks = random.Random(1), 0
    for _ in range(1500):
        decoder, victim = Decoder(), rng.randrange(len(bodies))
        for number, body in enumerate(map(bytearray, bodies)):
            if number == victim:
                at = rng.randrange(2 if number == 0 else 1, len(body))
                body[at : at + rng.choice([1, 1, 3, 99])] = rng.choice(
                    [rng.randbytes(rng.choice([0, 1, 1, 60])), b"\xff" * 9]
                )
            seed = frames.seed_of(7, number - 1) if body[0] >= frames.DELTA else 0
            for block in of(Block, decoder.feed(frames.seal(memoryview(body + bytes(4)), seed))):
                assert block.values.shape == (len(block.slots), len(block.schema.names))
                blocks += 1
    assert blocks > 1500


@pytest.mark.parametrize(("k", "rows"), [(2, 2**27), (2**40, 8), (0, 8), (2, 0)])
def test_absurd_sizes_are_refused_without_allocating_them(sent, k, rows):
    writer = Writer()
    writer.begin(frames.KEY, frames.varints(7, 0, 0, 0, 0, k, 0))
    writer.put(CHANGES, RESIZED)
    writer.put(NUMBER, rows)
    wire = sent.frames[0] + frames.seal(writer.finish(), 0)
    wire += frames.pack(frames.varints(frames.EVIDENCE, 7, 0, 7, 2**50, 0))
    wire += frames.pack(b'\1\1{"board":"b","boot":1,"period":1,"channels":1000000000}')
    tracemalloc.start()
    items = Decoder().feed(wire)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(items) == 1 and peak < 100_000


def test_an_endless_frame_is_not_kept(sent):
    decoder = Decoder()
    tracemalloc.start()
    for _ in range(100):
        decoder.feed(b"\xff" * 2**18)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 2 * MAX_FRAME and len(of(Block, decoder.feed(sent.wire))) == BLOCKS


@seeded
@given(st.binary(max_size=2000))
def test_noise_is_no_frame(noise):
    assert Decoder().feed(noise + b"\0") == []
