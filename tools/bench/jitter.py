"""A link that delays and reorders, and loses nothing. A thread takes the switch's place, as a kernel may lack netem."""

import contextlib
import heapq
import random
import select
import socket
import struct
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from tests.support.harness import Port
from tests.support.harness.process import call

DELAY, JITTER = 0.005, 0.001  # Each way, in seconds.

_ETH_P_ALL = 3
_SOL_PACKET, _PACKET_STATISTICS = 263, 6


def _relay(ends: list[socket.socket], stop: threading.Event) -> None:
    flights: list[tuple[float, int, bytes]] = []
    while not stop.is_set():
        patience = max(0, flights[0][0] - time.monotonic()) if flights else 0.01
        for end in select.select(ends, [], [], patience)[0]:
            due = time.monotonic() + DELAY + random.uniform(-JITTER, JITTER)
            heapq.heappush(flights, (due, 1 - ends.index(end), end.recv(2048)))
        while flights and flights[0][0] <= time.monotonic():
            _, to, frame = heapq.heappop(flights)
            ends[to].send(frame)
    for end in ends:
        _, drops = struct.unpack("II", end.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
        if drops:
            raise AssertionError(f"the link that only reorders fell behind, and dropped {drops} packets")


@contextlib.contextmanager
def between(*ports: Port) -> Iterator[None]:
    """Takes two ports off their switch, and joins them."""
    with contextlib.ExitStack() as cleanup:
        ends = [cleanup.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW)) for _ in ports]
        for port, end in zip(ports, ends):
            call("ip", "link", "set", port.switch_port, "nomaster")
            cleanup.callback(call, "ip", "link", "set", port.switch_port, "master", port.network.bridge)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            end.bind((port.switch_port, _ETH_P_ALL))
        stop = threading.Event()
        relay = cleanup.enter_context(ThreadPoolExecutor(1)).submit(_relay, ends, stop)
        cleanup.callback(relay.result)
        cleanup.callback(stop.set)
        yield
