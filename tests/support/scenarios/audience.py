"""The subscribers of a scenario: exact and wildcard, on the publisher's host and on others."""

import itertools
from collections.abc import Sequence

from tests.support.harness import Host, Lab, Process
from tests.support.harness.host import Word
from tests.support.scenarios import command

TOPIC = "scenario.data"
PATTERN = "scenario.*"


def _through_sockets(xdp_rail: command.Settings) -> command.Settings:
    return {key: value for key, value in xdp_rail.items() if key not in ("xdp_mode", "queues")} | {"transport": "udp"}


class Audience:
    """An exact and a wildcard subscriber on `source`, if given, and one on each of `sinks`, of each kind in turn.

    Name a sink twice to give it both kinds. Returns once all have subscribed.
    """

    def __init__(self, lab: Lab, rails: Sequence[command.Settings], settings: command.Settings, source: Host | None,
                 sinks: Sequence[Host], *options: Word) -> None:
        self._shared_memory = settings.get("shared_memory", True)
        # The publisher owns an XDP interface's queues, so other nodes on its host use sockets.
        local_rails = [_through_sockets(rail) if rail["transport"] == "xdp" else rail for rail in rails]

        def start(hosts: Sequence[Host], their_rails: Sequence[command.Settings]) -> list[Process]:
            config = command.write_config(lab, their_rails, **settings)
            return [command.start_subscriber(host, config, name, *options)
                    for host, name in zip(hosts, itertools.cycle([TOPIC, PATTERN]))]

        self.remote = start(sinks, rails)
        self.local = start([source] * 2, local_rails) if source else []
        self.all = self.remote + self.local
        for subscriber in self.all:
            subscriber.wait_for(command.READY)

    def expect_paths(self) -> None:
        """Once all have ended: those on the publisher's host read shared memory, unless it is off, and no other did."""
        for subscriber in self.all:
            expected = self._shared_memory and subscriber in self.local
            if (command.counters(subscriber)["local_streams"] > 0) != expected:
                raise AssertionError(f"expected {'shared memory' if expected else 'rails'} in {subscriber.describe()}")
