"""What `tools/dev compare` runs, and with which settings."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path

PEERS = "tools/bench/peers"
BOTH = "round-trip,throughput"

AERON = {
    "AERON_DIR": "/dev/shm/aeron", "AERON_DIR_DELETE_ON_START": "true", "AERON_DIR_DELETE_ON_SHUTDOWN": "true",
    "AERON_THREADING_MODE": "INVOKER", "AERON_TERM_BUFFER_SPARSE_FILE": "false", "AERON_TERM_BUFFER_LENGTH": "4m",
    "AERON_IPC_TERM_BUFFER_LENGTH": "64m", "AERON_RCV_INITIAL_WINDOW_LENGTH": "2m", "AERON_SOCKET_SO_RCVBUF": "4m",
    "AERON_SOCKET_SO_SNDBUF": "4m", "AERON_RECEIVER_IO_VECTOR_CAPACITY": "16", "AERON_SENDER_IO_VECTOR_CAPACITY": "16",
    "AERON_NETWORK_PUBLICATION_MAX_MESSAGES_PER_SEND": "16", "AERON_MTU_LENGTH": "1472",
}
AERON_FOR_LOSS = {
    "AERON_NAK_MULTICAST_MAX_BACKOFF": "20us", "AERON_NAK_MULTICAST_GROUP_SIZE": "1", "AERON_MAX_RESEND": "256",
    "AERON_RETRANSMIT_UNICAST_LINGER": "100us", "AERON_RCV_STATUS_MESSAGE_TIMEOUT": "1ms",
}
AERON_ON_ITS_THREAD = {"AERON_THREADING_MODE": "SHARED", "AERON_SHARED_IDLE_STRATEGY": "yield"}

CYCLONE = """<General><Interfaces><NetworkInterface name="wire" prefer_multicast="true"/></Interfaces></General>
<Internal><Watermarks><WhcHigh>2MB</WhcHigh></Watermarks><SocketReceiveBufferSize max="4MB"/>{}</Internal>"""
CYCLONE_FOR_LOSS = """<NackDelay>100us</NackDelay><AckDelay>100us</AckDelay>
<HeartbeatInterval min="1ms" minsched="1ms" max="1ms">1ms</HeartbeatInterval>"""


@dataclasses.dataclass(frozen=True)
class Case:
    """In `command`, ADDRESS stands for the host's address and CONFIG for a file that holds `config`."""

    name: str
    command: tuple[str, ...]
    only: str = BOTH
    size: int = 64
    config: str = ""
    env: Mapping[str, str] = dataclasses.field(default_factory=dict)
    one_host: bool = False
    shares_core: bool = False  # With a thread of the middleware's, so the application yields when it has nothing.
    segmented: bool = False  # Batches cross the wire, and are dropped, as single packets.
    loss_percent: int = 0


def fanfare(name: str, rail: Mapping[str, object] | None = None, floor: bool = False, **settings: object) -> Case:
    whole_rail: dict[str, object] = {"transport": "udp", "interface": "wire", **(rail or {})}
    config: dict[str, object] = {"rails": [whole_rail], "threading": "caller", **settings}
    command = ("tools/fanfare", "bench", "--json", "--config", "CONFIG") + (() if floor else ("--no-floor",))
    return Case(name, command, config=json.dumps(config))


def cases(aeron_driver: Path | None, xdp: bool) -> list[Case]:
    """Those that are compared run next to each other, because a shared machine changes speed within seconds."""
    change = dataclasses.replace
    cyclone = Case("Cyclone", (f"{PEERS}/cyclone", CYCLONE.format("")))
    aeron = Case("Aeron", (str(aeron_driver), "ADDRESS"), env=AERON)
    aeron_8k = change(aeron, name="Aeron, 8 KiB", only="throughput", env=AERON | {"AERON_MTU_LENGTH": "8k"})
    no_offload = change(fanfare("Fanfare, no receive offload", {"receive_offload": False}), only="throughput")
    small = [fanfare("Fanfare"), aeron, aeron_8k, no_offload, cyclone]
    xdp_rail = {"transport": "xdp", "xdp_mode": "generic"}  # On veth, native mode only adds a hop through NAPI.
    every = [
        change(fanfare("Fanfare, XDP", xdp_rail, floor=True), only="round-trip"),
        Case("bare sockets", (f"{PEERS}/sockets", "ADDRESS"), only="round-trip"),
        *small,
        *(change(case, name=f"{case.name}, 1024 B", only="throughput", size=1024) for case in small),
        change(fanfare("Fanfare, own thread", threading="dedicated"), shares_core=True),
        change(aeron, name="Aeron, own thread", env=AERON | AERON_ON_ITS_THREAD, shares_core=True),
        change(fanfare("Fanfare, segmented"), only="throughput", segmented=True),
        change(fanfare("Fanfare, 1% loss"), segmented=True, loss_percent=1),
        change(aeron, name="Aeron, 1% loss", env=AERON | AERON_FOR_LOSS, segmented=True, loss_percent=1),
        Case("Cyclone, 1% loss", (cyclone.command[0], CYCLONE.format(CYCLONE_FOR_LOSS)), segmented=True,
             loss_percent=1),
        Case("bare ring", (f"{PEERS}/ring", "/dev/shm/ring"), one_host=True),
        change(fanfare("Fanfare, shared memory"), one_host=True),
        Case("Aeron, IPC", (str(aeron_driver), "ipc"), env=AERON, one_host=True),
    ]
    return [case for case in every if (aeron_driver or "Aeron" not in case.name) and (xdp or "XDP" not in case.name)]


def beside_baseline(program: Path) -> list[Case]:
    """Pairs: this build, then the other."""
    change = dataclasses.replace
    ours = [fanfare("No loss"), change(fanfare("Shared memory"), one_host=True),
            *(change(fanfare(f"{loss}% loss"), segmented=True, loss_percent=loss) for loss in (1, 5))]
    return [one for case in ours
            for one in (case, change(case, name=f"{case.name}, baseline", command=(str(program), *case.command[1:])))]
