"""Files cross a lossy network byte for byte."""

import dataclasses
import random
from collections.abc import Sequence
from pathlib import Path

from tests.harness import Direction, Host, Lab
from tests.system.scenarios import command

LOSS_PERCENT = 5


@dataclasses.dataclass
class Transfer:
    """What a finished transfer cost."""

    publisher: dict[str, int]
    subscribers: list[dict[str, int]]
    dropped_out: int
    dropped_back: int
    multicast_packets: int  # These two are counted by the switch, at the publisher's port.
    unicast_packets: int


def market_data(lab: Lab, messages: int) -> Path:
    """A u16 file of messages as small as ITCH's."""
    generator = random.Random(messages)
    sizes = generator.choices(range(12, 51), k=messages)
    return lab.write("market.u16", b"".join(size.to_bytes(2, "big") + generator.randbytes(size) for size in sizes))


def scans(lab: Lab) -> list[Path]:
    """Two files as large as lidar scans."""
    return [lab.write(f"scan{size}.bin", random.Random(size).randbytes(size)) for size in (1_100_003, 1_090_001)]


def transfer(lab: Lab, rail: command.Settings, source: Host, sinks: Sequence[Host], files: Sequence[Path],
             file_format: str, messages: int) -> Transfer:
    """Sends the files while the switch drops packets to and from each subscriber's host, and checks every byte."""
    config = command.write_config(lab, [rail], topics={"files": {"evict_after": "never"}})
    ports = [host.ports[0] for host in dict.fromkeys(sinks)]
    out = [port.lose(LOSS_PERCENT, Direction.IN) for port in ports]
    back = [port.lose(LOSS_PERCENT, Direction.OUT) for port in ports]
    multicast = source.ports[0].count(Direction.OUT, command.MULTICAST)
    unicast = source.ports[0].count(Direction.OUT, command.UNICAST)

    subscribers = command.subscribe(sinks, config, "files", "--format", file_format, "--count", messages)
    publisher = command.publish(source, config, "files", *files, "--format", file_format, "--wait-for", len(sinks))
    publisher.finish()
    for subscriber in subscribers:
        command.expect_output(subscriber.finish(), b"".join(file.read_bytes() for file in files))

    for rule in (*out, *back, multicast, unicast):
        rule.lift()
    return Transfer(command.counters(publisher), [command.counters(subscriber) for subscriber in subscribers],
                    sum(rule.packets for rule in out), sum(rule.packets for rule in back),
                    multicast.packets // (len(lab.hosts) - 1), unicast.packets)


def expect_multicast_data_and_unicast_repairs(result: Transfer) -> None:
    sent = result.publisher
    assert result.dropped_out > 0, f"nothing was dropped: {result}"
    assert 0 < sent["data_packets_sent"] <= result.multicast_packets, f"data was not multicast: {result}"
    assert 0 < sent["unicast_repairs"] <= result.unicast_packets, f"no repair was unicast: {result}"
    assert all(counters["repairs_received"] > 0 for counters in result.subscribers), f"one needed no repair: {result}"
