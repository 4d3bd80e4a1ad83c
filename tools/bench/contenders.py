"""The bad networks of `tools/dev compare --bottleneck`, and the settings with which Fanfare and Aeron meet each."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

from tests.support.scenarios.bottleneck import MEGABITS
from tools.bench import bottleneck, cases

DEFAULT_WINDOW, LARGEST_WINDOW = 128 << 10, 2 << 20  # Aeron's. The largest is half a term.


@dataclasses.dataclass(frozen=True)
class Contest:
    title: str
    queue: int = 0  # Of the subscriber's 100 Mbit/s port. With 0 the port is not narrowed, and the link reorders.
    publishers: int = 1
    size: int = 1000
    rate: int = 25_000  # Messages a second that each publisher offers. This is twice the port's rate.
    beside_tcp: bool = False
    fast_subscriber: bool = False

    @property
    def name(self) -> str:
        return f"{self.title}, {self.queue >> 10} KiB" if self.queue else self.title


CONTESTS = [
    *(Contest("One publisher", queue) for queue in bottleneck.QUEUES),
    *(Contest("Eight publishers", queue, publishers=8, rate=12_500) for queue in bottleneck.QUEUES),
    *(Contest("Beside TCP", queue, beside_tcp=True) for queue in bottleneck.QUEUES),
    *(Contest("Slow and fast", queue, fast_subscriber=True) for queue in bottleneck.QUEUES),
    Contest("Reordering", size=1400, rate=2000),
]


@dataclasses.dataclass(frozen=True)
class Contender:
    """A program with the ends of feed.h. In `command`, {address} is the host's and {config} a file of `config`."""

    name: str
    command: tuple[str, ...]
    config: str = ""
    env: Mapping[str, str] = dataclasses.field(default_factory=dict)
    when_slow: str = ""  # Ends the last word of the command of the subscriber behind the port.


def fanfare(contest: Contest) -> Contender:
    config = {"rails": [{"transport": "udp", "interface": "eth0"}], "threading": "caller",
              "topics": {"feed.*": {"slow_subscriber": "skip" if contest.fast_subscriber else "wait"}}}
    return Contender("Fanfare", ("tools/bench/fanfare_feed", "{config}"), json.dumps(config))


def aerons(contest: Contest, driver: Path) -> list[Contender]:
    """Aeron has no one setting for all of these networks, so each contest gets those that suit it."""
    flow_control = "max" if contest.fast_subscriber else "min"

    def aeron(name: str, window: int, env: Mapping[str, str], when_slow: str = "") -> Contender:
        return Contender(name, (str(driver), "feed", f"{{address}}|fc={flow_control}"), when_slow=when_slow,
                         env={**cases.AERON, "AERON_RCV_INITIAL_WINDOW_LENGTH": str(window), **env})

    # A repair lingers until it has crossed the queue. The 100 µs that suit a lossy link would flood a full one.
    linger_us = 1000 + contest.queue * 8 // MEGABITS
    quick = cases.AERON_FOR_LOSS | {"AERON_NAK_MULTICAST_MAX_BACKOFF": "200us",
                                    "AERON_RETRANSMIT_UNICAST_LINGER": f"{linger_us}us"}
    if not contest.queue:
        return [aeron("Aeron, default NAKs", DEFAULT_WINDOW, {}),
                aeron("Aeron", DEFAULT_WINDOW, quick | {"AERON_RETRANSMIT_UNICAST_LINGER": "12ms"})]
    if contest.fast_subscriber:
        return [aeron("Aeron", LARGEST_WINDOW, quick),
                aeron("Aeron, slow one unreliable", LARGEST_WINDOW, quick, "|reliable=false")]
    # CUBIC starts near its limit, so one far above the queue costs it a flood.
    limit = min(2 * contest.queue, LARGEST_WINDOW)
    found = [aeron("Aeron", DEFAULT_WINDOW, quick),
             aeron("Aeron, CUBIC", limit, {"AERON_CONGESTIONCONTROL_SUPPLIER": "cubic"})]
    fitted = contest.queue // 2 // contest.publishers
    if fitted < DEFAULT_WINDOW or contest.beside_tcp:
        found.append(aeron("Aeron, fitted", fitted, quick))
    return found
