"""Starts `fanfare pub` and `sub` on test hosts, and reads what they report."""

import collections
import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path

from tests.support.harness import Host, Lab, Process
from tests.support.harness.host import Word

FANFARE = "tools/fanfare"

# Events, as the command words them.
READY = r"^ready$"
STARTED = r"started at message"
ENDED = r"ended after message"
VANISHED = r"vanished;"
EVICTED = r"subscriber evicted:"
LOSS = r"lost (?P<count>\d+) messages?, (?P<first>\d+) to"

# For nftables. RoCE's groups are IP groups too.
MULTICAST = "ip daddr 224.0.0.0/4"
UNICAST = "ip daddr 10.0.0.0/8"

# The third byte of a packet, on UDP: see docs/wire-format.md.
DATA_PACKET, STATUS_PACKET, NAK_PACKET, LEAVE_PACKET, DIRECTORY_PACKET = (
    f"meta l4proto udp @th,80,8 {kind}" for kind in (1, 3, 4, 5, 7))

Settings = dict[str, object]

# Lets `scrape` read one node of a host.
METRICS: Settings = {"metrics": {"listen": "127.0.0.1:9464"}}

_serials = itertools.count(1)


def rail_down(rail: int) -> str:
    return f"rail {rail} down:"


def rail_up(rail: int) -> str:
    return f"rail {rail} up:"


def write_config(lab: Lab, rails: Sequence[Settings], **settings: object) -> Path:
    """Puts rail n on network n. Whatever `settings` leaves out keeps its default."""
    placed = [{**rail, "interface": f"eth{index}"} for index, rail in enumerate(rails)]
    return lab.write(f"config{next(_serials)}.yaml", json.dumps({"rails": placed, **settings}))


def publish(host: Host, config: Path, topic: str, *options: Word, stdin: Path = Path("/dev/null")) -> Process:
    return host.start(FANFARE, "pub", topic, *options, "--config", config, "--counters", stdin=stdin)


def start_subscriber(host: Host, config: Path, pattern: str, *options: Word) -> Process:
    return host.start(FANFARE, "sub", pattern, *options, "--config", config, "--counters")


def subscribe(hosts: Sequence[Host], config: Path, pattern: str, *options: Word) -> list[Process]:
    """Starts one subscriber on each host, and returns when all have joined."""
    started = [start_subscriber(host, config, pattern, *options) for host in hosts]
    for subscriber in started:
        subscriber.wait_for(READY)
    return started


def scrape(host: Host) -> str:
    return host.run("busybox", "wget", "-q", "-Y", "off", "-O", "-", "http://127.0.0.1:9464/metrics")


def counters(process: Process) -> dict[str, int]:
    """What an ended process printed for `--counters`, which leaves out those that are zero."""
    printed = re.findall(r"^([a-z_]+) (\d+)$", process.stderr, re.MULTILINE)
    return collections.Counter({name: int(value) for name, value in printed})


def losses(subscriber: Process) -> list[range]:
    """The sequences of each loss event so far."""
    events = re.finditer(LOSS, subscriber.stderr)
    return [range(int(event["first"]), int(event["first"]) + int(event["count"])) for event in events]


def expect_output(subscriber: Process, expected: bytes) -> None:
    output = subscriber.stdout
    if output != expected:
        same = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(output, expected)))
        raise AssertionError(f"{subscriber.title} wrote {len(output)} bytes for {len(expected)}, and from byte {same} "
                             f"{output[same:same + 40]!r} for {expected[same:same + 40]!r}")
