"""Files cross a lossy network byte for byte."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from tests.support.harness import Direction, Host, Lab
from tests.support.scenarios import command
from tests.support.scenarios.audience import TOPIC, Audience
from tests.support.scenarios.samples import Sample

LOSS_PERCENT = 5


@dataclasses.dataclass
class Transfer:
    """What a finished transfer cost."""

    publisher: dict[str, int]
    remote_subscribers: list[dict[str, int]]
    dropped_out: int
    dropped_back: int
    multicast_packets: int  # These two are counted by the switch, at the publisher's port.
    unicast_packets: int


def transfer(lab: Lab, rail: command.Settings, source: Host, sinks: Sequence[Host], sample: Sample,
             remote_only: bool = False, **settings: object) -> Transfer:
    """Sends the sample to an Audience while the switch drops packets to and from each sink, and checks every byte."""
    ports = [host.ports[0] for host in dict.fromkeys(sinks)]
    out = [port.lose(LOSS_PERCENT, Direction.IN) for port in ports]
    back = [port.lose(LOSS_PERCENT, Direction.OUT) for port in ports]
    multicast = source.ports[0].count(Direction.OUT, command.MULTICAST)
    unicast = source.ports[0].count(Direction.OUT, command.UNICAST)

    options = ("--format", sample.file_format)
    audience = Audience(lab, [rail], settings, None if remote_only else source, sinks, *options,
                        "--count", sample.count_messages())
    publisher = command.publish(source, command.write_config(lab, [rail], **settings), TOPIC, *sample.files, *options,
                                "--wait-for", len(audience.all))
    publisher.finish()
    content = sample.content()
    for subscriber in audience.all:
        command.expect_output(subscriber.finish(), content)
    audience.expect_paths()

    for rule in (*out, *back, multicast, unicast):
        rule.lift()
    return Transfer(command.counters(publisher), [command.counters(subscriber) for subscriber in audience.remote],
                    sum(rule.packets for rule in out), sum(rule.packets for rule in back),
                    multicast.packets // (len(lab.hosts) - 1), unicast.packets)


def _expect_multicast_data_and_unicast_repairs(result: Transfer) -> None:
    sent = result.publisher
    assert result.dropped_out > 0, f"nothing was dropped: {result}"
    assert 0 < sent["data_packets_sent"] <= result.multicast_packets, f"data was not multicast: {result}"
    assert 0 < sent["unicast_repairs"] <= result.unicast_packets, f"no repair was unicast: {result}"
    assert all(counters["repairs_received"] for counters in result.remote_subscribers), f"one had no repair: {result}"


def expect_delivery_through_loss(lab: Lab, rail: command.Settings, source: Host, sinks: Sequence[Host], sample: Sample,
                                 **settings: Any) -> Transfer:
    """A transfer that must have needed repairs. It says what it sent, which may be files from outside."""
    result = transfer(lab, rail, source, sinks, sample, **settings)
    _expect_multicast_data_and_unicast_repairs(result)
    print(f"{', '.join(file.name for file in sample.files)}: {result.publisher['messages_published']} messages, "
          f"{len(sample.content())} bytes; packets dropped: {result.dropped_out} out, {result.dropped_back} back")
    return result
