"""Says on the laptop whether a config is right, and whether a board has the memory, speed and link for it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from isapca.firmware import parts, settings
from isapca.monitor.limits import Limits
from isapca.platform.hardware import usual_adc_pins
from isapca_host.configs import costs, radio, wiring
from isapca_host.configs.profiles import Profile
from isapca_host.errors import UserError
from isapca_host.storage.matching import listed
from isapca_sim.config import network, sensors
from isapca_sim.config.keys import check_keys

# Beyond this a garbage collection, which takes several milliseconds, can outlast a row's slot.
STEADY_RATE = 166
_SHORT_BLOCKS = 16, 8


@dataclass(frozen=True)
class Load:
    """Estimates of what a config takes of a board, where 1 is all."""

    memory: float
    time: float
    link: float
    tls: float = 0  # of the memory

    def __str__(self) -> str:
        return f"about {self.memory:.0%} of the memory, {self.time:.0%} of the time and {self.link:.0%} of the link"


@dataclass(frozen=True)
class Fit:
    """A checked config as a board will hold it. There is no `load` without a profile."""

    config: dict[str, Any]
    channels: list[str]
    k: int
    rate: float
    load: Load | None = None
    shortened: bool = False  # whether the config's batch_size was chosen here

    def __str__(self) -> str:
        text = f"{len(self.channels)} channels, k = {self.k}, {self.rate:g} rows a second"
        text += f": {self.load}." if self.load else "."
        if self.load and any(table["type"] == "driver" for table in self.config.get("sensor") or ()):
            text += " That leaves out what its drivers take."
        if self.shortened:
            text += f" To fit the memory, batch_size is {self.config['batch_size']}."
        if self.rate > STEADY_RATE:
            text += f" Above {STEADY_RATE} rows a second, expect garbage collection to cost a row now and then."
        return text

    def overloads(self, memory_only: bool = False) -> Iterator[str]:
        load = self.load or Load(0, 0, 0)
        if load.memory > 1:
            remedy = "use fewer channels, or a smaller k or batch_size"
            remedy += ", or do without [wifi]" * ("wifi" in self.config)
            if load.tls:
                remedy = f"mqtts takes {load.tls:.0%}: use a board with more, or mqtt:// on a network that you trust"
            yield f"it needs about {load.memory:.0%} of the memory ({remedy})"
        for part, share in ("board", load.time), ("link", load.link):
            if share > 1 and not memory_only:
                yield f"the {part} can hold a rate of about {self.rate / share:.0f}, not {self.rate:g}"


def check(config: dict[str, Any], profile: Profile | None = None, heap: int | None = None) -> Fit:
    """Raises a UserError that names the first thing wrong. `heap` is the board's free memory, where it was measured.

    A config that is silent on batch_size gets the longest block that leaves room to turn max_error on later.
    """
    usual = check_as_it_is(config, profile, heap)
    if not usual.load or config.get("batch_size"):
        return usual
    sizes = ({"batch_size": size} for size in _SHORT_BLOCKS)
    options = [usual, *(replace(check_as_it_is(config | size, profile, heap), shortened=True) for size in sizes)]
    for later in {"max_error": "auto"}, {}:
        for option in options:
            if not list(check_as_it_is(option.config | later, profile, heap).overloads(memory_only=True)):
                return option if option is usual or not list(option.overloads()) else usual
    return usual


def check_as_it_is(config: dict[str, Any], profile: Profile | None = None, heap: int | None = None) -> Fit:
    try:
        check_keys(config)
        config, profile = network.public(config), radio.narrowed(config, profile)
        if profile:
            config = wiring.complete(config, profile)
        plan = sensors.check(config, usual_adc_pins(profile.title if profile else ""))
        wiring.check_pins(config, plan, profile)
        resolved = settings.resolve(config)
        k = check_model(resolved, plan.names)
    except ValueError as error:
        raise UserError(f"in the config, {error}") from error
    if not profile:
        return Fit(config, plan.names, k, resolved["rate"])
    rate = resolved["rate"]
    cost = costs.estimate(resolved, len(plan.names), k, profile)
    # An ESP32 reports only part of what its heap can grow to, and one with PSRAM far more than its profile.
    heap = max(heap or 0, profile.heap)
    networking, tls = radio.heap(config, len(plan.names), profile)
    load = Load(
        tls=tls / heap,
        memory=(cost.heap + plan.heap + cost.room + networking) / heap,
        time=(cost.seconds * rate + plan.busy) / profile.speed,
        link=cost.link_bytes * rate / profile.link,
    )
    return Fit(config, plan.names, k, rate, load)


def check_model(resolved: dict[str, Any], names: list[str]) -> int:
    """Checks the settings that depend on the channels, and returns k."""
    monitor = resolved["monitor"]
    parts.components(monitor, len(names))
    bounds = parts.bounds(resolved, names)
    if isinstance(bounds, list) and len(bounds) != len(names):
        raise ValueError(f"max_error has {len(bounds)} bounds for {len(names)} channels")
    if monitor.get("run_channel", names[0]) not in names:
        raise ValueError(f"monitor.run_channel {monitor['run_channel']!r} is not one of {listed(names)}")
    Limits(names, monitor.get("high", {}), monitor.get("low", {}))
    return parts.components(resolved, len(names))
