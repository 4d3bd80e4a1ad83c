"""Overloads a host's switch port, and tells what came through it."""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

from tests.support.harness import Host, Lab, Process
from tests.support.scenarios import command

MEGABITS = 100
BYTES_PER_SECOND = MEGABITS * 1_000_000 // 8

_ETHERNET_HEADER = 14
_REPAIR_FLAG = "@th,94,1"
_COUNTERS = f"""table ip arrivals {{
counter new {{}}
counter repairs {{}}
counter flows {{}}
chain arriving {{
type filter hook prerouting priority 0
iifname eth0 {command.DATA_PACKET} {_REPAIR_FLAG} 0 counter name new
iifname eth0 {command.DATA_PACKET} {_REPAIR_FLAG} 1 counter name repairs
iifname eth0 meta l4proto tcp counter name flows
}}
}}
"""


@dataclasses.dataclass(frozen=True)
class Arrivals:
    """Bytes on the link, headers included."""

    new: int
    repairs: int
    flows: int  # Of TCP.

    def __sub__(self, earlier: "Arrivals") -> "Arrivals":
        return Arrivals(self.new - earlier.new, self.repairs - earlier.repairs, self.flows - earlier.flows)


@contextlib.contextmanager
def counting_arrivals(lab: Lab, host: Host) -> Iterator[None]:
    """On the host, since the switch's rules see packets before its queue drops them."""
    host.run("nft", "-f", lab.write("arrivals.nft", _COUNTERS))
    try:
        yield
    finally:
        host.run("nft", "delete", "table", "ip", "arrivals")


def arrivals(host: Host) -> Arrivals:
    listing = json.loads(host.run("nft", "--json", "list", "counters"))["nftables"]
    counters = [item["counter"] for item in listing if "counter" in item]
    return Arrivals(**{one["name"]: one["bytes"] + _ETHERNET_HEADER * one["packets"] for one in counters})


def offer(lab: Lab, host: Host, config: Path, topic: str, size: int, share: float, total_bytes: int,
          subscribers: int = 1, letter: str = "x") -> Process:
    """Publishes lines of `size` bytes at this share of the port's rate."""
    lines = max(100_000 // size, 1)
    path = lab.write(f"lines-{letter}-{size}", (letter.encode() * size + b"\n") * lines)
    return command.publish(host, config, topic, path, "--repeat", total_bytes // (size * lines), "--rate",
                           round(share * BYTES_PER_SECOND / size), "--wait-for", subscribers)


def expect_controlled_overload(lab: Lab, rail: command.Settings, source: Host, sink: Host, *, megabits: int,
                               offered_megabits: int, total_bytes: int, **topic: object) -> None:
    """Overloads a narrowed port. It counts on neither host's kernel, which some transports bypass."""
    size = 900  # One packet on any transport.
    port = sink.ports[0]
    port.narrow(megabits, 64 << 10)
    config = command.write_config(lab, [rail], topics={"t": topic})
    messages = 100_000 // size * (total_bytes // 100_000)
    subscriber, = command.subscribe([sink], config, "t", "--count", messages)
    publisher = offer(lab, source, config, "t", size, offered_megabits / MEGABITS, messages * size).finish()
    command.expect_output(subscriber.finish(), (b"x" * size + b"\n") * messages)
    repairs = command.counters(publisher)["repair_sent_bytes"]
    cuts = command.counters(subscriber)["congestion_events"]
    figures = f"{port.overflows} packets overflowed, {cuts} cuts, {repairs} bytes of repairs for {messages * size}"
    print(figures)
    if port.overflows == 0 or cuts == 0 or repairs >= total_bytes / 4:
        raise AssertionError(figures)
