from fake_board import Clock

from isapca.platform.clock import after, since
from isapca.sensors import Sampler, Source


class Stopwatch(Source):
    """Reads the true milliseconds since it was made."""

    def __init__(self, clock, table=None, width=1):
        super().__init__(table or {}, ["t%d" % i for i in range(width)])
        self.clock, self.began = clock, clock.now
        self.broken = False
        self.starts = 0

    def start(self):
        self.starts += 1
        return 0

    def read(self, now):
        if self.broken:
            raise RuntimeError("broken")
        self.values[0] = self.clock.now - self.began
        self.found()


def stopwatch(rate=100, block_rows=8, max_wait=1000, clock=None):
    clock = clock or Clock()
    return Sampler([Stopwatch(clock)], clock, rate, block_rows, max_wait), clock


def next_block(sampler):
    while True:
        sampler.poll()
        rows = sampler.take()
        if rows:
            return rows
        sampler.idle()


def test_ticks_wrap():
    assert since(3, (1 << 30) - 2) == since(3, (1 << 29) - 2) == 5
    assert since((1 << 30) - 2, 3) == -5
    assert after((1 << 30) - 2, 5) == 3


def test_a_period_that_is_no_whole_number_of_ticks_does_not_drift():
    sampler, _ = stopwatch(rate=300, block_rows=30)
    for _ in range(30):
        rows = next_block(sampler)
        assert rows.gaps == ()
        for i in range(30):
            assert rows.values[i] == (rows.slot + i) * 3333 // 1000
    assert sampler.missed == 0 and not sampler.events


def test_every_row_is_in_its_slot_and_every_miss_is_counted_across_a_wrap():
    for wrap in 1 << 29, 1 << 30:
        sampler, clock = stopwatch(rate=80, clock=Clock(wrap - 2000, wrap))
        seed, expected, taken, gaps, late = 1, 0, 0, 0, 0
        for step in range(400):
            sampler.poll()
            rows = sampler.take(force=step > 396)
            for i in range(rows.count if rows else 0):
                slot = rows.slot_of(i)
                assert slot * 25 // 2 <= rows.values[i] < (slot + 1) * 25 // 2 + 10
                late += rows.values[i] >= (slot + 1) * 25 // 2
                gaps += slot - expected
                expected = slot + 1
                taken += 1
            seed = seed * 75 % 65537
            clock.now += seed % 60 if seed % 5 == 0 else seed % 9
        assert clock.now > wrap and taken + gaps == sampler.slot
        assert sampler.missed == gaps == sum(event["count"] for event in sampler.events) > 20
        assert sampler.late == late > 5


def test_a_row_may_be_late_by_a_period_or_10_ms_and_no_more():
    for period, pause, missed in (10, 29, 0), (10, 30, 1), (2, 5, 0), (2, 6, 1):
        sampler, clock = stopwatch(rate=1000 / period, block_rows=3)
        sampler.poll()
        clock.now += pause
        assert list(next_block(sampler).values) == [0, pause, pause]
        assert (sampler.late, sampler.missed) == (1, missed)
    sampler, clock = stopwatch(rate=1, block_rows=2)
    sampler.poll()
    clock.now += 2010
    assert next_block(sampler).gaps == ((1, 1),)


def test_rows_that_arrive_during_the_work_are_kept_until_the_buffer_is_full():
    clock = Clock()
    sampler = Sampler([Stopwatch(clock, width=17)], clock, 100, 8)
    rows = next_block(sampler)
    for _ in range(20):
        clock.now += 10
        sampler.poll()
    assert list(rows.values)[::17] == list(range(0, 80, 10))
    assert sampler.missed == 4
    assert [next_block(sampler).slot for _ in range(3)] == [8, 16, 28]


def test_the_rows_before_a_block():
    sampler, clock = stopwatch(block_rows=5)
    next_block(sampler)
    assert sampler.before().count == 0
    clock.now += 40
    next_block(sampler)
    assert list(sampler.before().values) == [0, 10, 20, 30, 40]
    assert next_block(sampler).slot == 12
    before = sampler.before()
    assert list(before.values) == [20, 30, 40, 80, 80, 90, 100, 110]
    assert (before.slot, before.gaps) == (2, ((3, 2),))


def test_a_slow_block_goes_out_short():
    sampler, clock = stopwatch(rate=2, block_rows=32, max_wait=2)
    assert next_block(sampler).count == 5 and clock.now == 2000
    sampler, clock = stopwatch(rate=0.1, block_rows=32, max_wait=2)
    assert next_block(sampler).count == 1 and clock.now == 0


def test_a_slower_source_holds_its_value():
    clock = Clock()
    sampler = Sampler([Stopwatch(clock), Stopwatch(clock, {"rate": 25, "name": "slow"})], clock, 100, 6)
    assert sampler.names == ["t0", "slow_t0"]
    assert list(next_block(sampler).values) == [0, 0, 10, 0, 20, 0, 30, 0, 40, 40, 50, 40]


def test_each_source_has_one_vote():
    clock = Clock()
    sources = [Stopwatch(clock, width=4), Stopwatch(clock, width=64), Stopwatch(clock, {"weight": 0.25})]
    assert list(Sampler(sources, clock, 1).weights) == [1] * 4 + [0.25] * 64 + [1]
    assert Sampler(sources[1:2], clock, 1).weights is None


def test_a_failing_source_goes_missing_is_retried_ever_less_often_and_comes_back():
    clock = Clock()
    good, bad = Stopwatch(clock), Stopwatch(clock, {"name": "bad"})
    sampler = Sampler([good, bad], clock, 5, 1)
    next_block(sampler)
    bad.broken = True
    for _ in range(150):
        first, second = next_block(sampler).values
        assert first == clock.now and second != second
    assert 5 < bad.starts < 15
    bad.broken = False
    for _ in range(52):
        first, second = next_block(sampler).values
    assert first == second
    assert [(event["kind"], event["sensor"]) for event in sampler.events] == [
        ("sensor_lost", "bad"),
        ("sensor_back", "bad"),
    ]
    assert sampler.events[0]["reason"] == "RuntimeError: broken" and sampler.events[0]["slot"] == 1


def test_endless_misses_make_few_events():
    sampler, clock = stopwatch(rate=1, block_rows=1)
    for step in range(300):
        next_block(sampler)
        clock.now += 2000 if step else 2500
    sampler.take(force=True)
    assert len(sampler.events) < 20
    assert sum(event["count"] for event in sampler.events) == sampler.missed == 299
