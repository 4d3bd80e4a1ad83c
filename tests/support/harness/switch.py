"""The bridges between hosts, and rules that drop or count packets as they cross.

Faults are made here and not on the hosts, so a sender sees no error, and sockets, AF_XDP and Soft-RoCE all feel them.
"""

import enum
import itertools
import json

from tests.support.harness.process import call

_serials = itertools.count(1)


class Direction(enum.Flag):
    """As the host on the port sees it."""

    OUT = enum.auto()
    IN = enum.auto()
    BOTH = OUT | IN


class Rule:
    """An nftables rule on one switch port. Assert on `packets`, so that a fault that never happened fails the test."""

    def __init__(self, switch_port: str, direction: Direction, match: str, drop: bool) -> None:
        self._table = f"rule{next(_serials)}"
        self._final: dict[str, int] | None = None
        sides = [key for way, key in ((Direction.OUT, "iifname"), (Direction.IN, "oifname")) if way in direction]
        verdict = "drop" if drop else ""
        rules = "".join(f'{side} "{switch_port}" {match} counter name hits {verdict}\n' for side in sides)
        # Rules that only count come first, so that they also see what another rule drops.
        hook = f"type filter hook forward priority {0 if drop else -1}"
        call("nft", "-f", "-", stdin=f"table bridge {self._table} {{\ncounter hits {{}}\n"
                                     f"chain crossing {{\n{hook}\n{rules}}}\n}}\n")

    @property
    def packets(self) -> int:
        """How many it has dropped or counted. A multicast packet counts once for each port that it would leave by."""
        return self._read()["packets"]

    @property
    def bytes(self) -> int:
        return self._read()["bytes"]

    def lift(self) -> None:
        if self._final is None:
            self._final = self._read()
            call("nft", "delete", "table", "bridge", self._table)

    def _read(self) -> dict[str, int]:
        if self._final is not None:
            return self._final
        listing = json.loads(call("nft", "--json", "list", "counter", "bridge", self._table, "hits"))
        return {key: int(listing["nftables"][-1]["counter"][key]) for key in ("packets", "bytes")}


class Network:
    """One bridge. It floods multicast, because there is no querier to keep a snooping table alive."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.prefix = f"10.{index + 1}.0"
        self.subnet = f"{self.prefix}.0/24"
        self.bridge = f"bridge{next(_serials)}"
        call("ip", "link", "add", self.bridge, "up", "type", "bridge", "mcast_snooping", "0")

    def new_switch_port(self) -> str:
        return f"port{next(_serials)}"

    def remove(self) -> None:
        call("ip", "link", "delete", self.bridge)
