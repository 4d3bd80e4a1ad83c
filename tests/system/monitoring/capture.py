"""Captures a host's traffic outside it, at its switch port, and dissects it with tshark."""

import json
import signal
import subprocess

from tests.support.harness import Direction, wait_until
from tests.support.harness.process import DIES_WITH_US, call
from tests.system.monitoring.deployment import FANFARE

TSHARK = ["tshark", "-n", "-X", "lua_script:tools/wireshark/fanfare.lua", "-o", "udp.try_heuristic_first:TRUE"]
EMPTY_UD_SEND = "32"  # The UDP length of RoCE's headers alone, which a closing verbs rail may send.
MESSAGES = [f"message {number} ".encode().ljust(200, b".") for number in range(300)]


def dissect(capture, *fields):
    """For each frame, the values of those of the fields that it has."""
    options = [word for field in fields for word in ("-e", field)]
    frames = json.loads(call(*TSHARK, "-r", str(capture), "-T", "json", *options))
    return [frame["_source"]["layers"] for frame in frames]


def values(frames, field):
    return [value for frame in frames for value in frame.get(field, [])]


def check_a_lossy_transfer(test, sender, receiver):
    """Every message, and every type of packet, must be readable in a capture of a real transfer."""
    capture, log = test.lab.directory / "capture.pcapng", test.lab.directory / "dumpcap.log"
    with log.open("w") as errors:
        dumpcap = subprocess.Popen([*DIES_WITH_US, "dumpcap", "-q", "-i", sender.ports[0].switch_port, "-f", "udp",
                                    "-B", "32", "-w", capture], stderr=errors)
    test.addCleanup(dumpcap.wait)
    test.addCleanup(dumpcap.kill)
    wait_until(lambda: "File:" in log.read_text() or dumpcap.poll() is not None, "dumpcap")
    test.assertIsNone(dumpcap.poll(), log.read_text())

    topic = "{channels: 2, timestamps: true}"
    loss = receiver.ports[0].blackhole(Direction.IN, "meta l4proto udp meta length > 250 numgen inc mod 10 == 3")
    publisher = sender.start(FANFARE, "pub", "md.AAPL", test.lab.write("input", b"\n".join(MESSAGES)), "--rate", 500,
                             "--wait-for", 2, "--config", test.config("feed", topic))
    publisher.wait_for("^ready$")
    subscribe = FANFARE, "sub", "md.AAPL", "--count", len(MESSAGES), "--config", test.config("risk", topic)
    # One that outlasts its stream sends no LEAVE, so one leaves before the first message.
    leaver = receiver.start(*subscribe)
    publisher.wait_for("subscriber joined")
    leaver.signal(signal.SIGINT)
    publisher.wait_for("subscriber left")
    for process in [receiver.start(*subscribe), receiver.start(*subscribe), publisher]:
        process.finish()
    test.assertGreater(loss.packets, 0)

    # The kernel hands packets over in blocks, so wait for one sent after all the others.
    sender.run("bash", "-c", f"echo end-of-capture > /dev/udp/{receiver.ports[0].address}/9")
    wait_until(lambda: b"end-of-capture" in capture.read_bytes(), "the end of the capture")
    dumpcap.send_signal(signal.SIGINT)
    dumpcap.wait()

    frames = dissect(capture, "frame.protocols", "udp.dstport", "fanfare.type", "fanfare.repair", "fanfare.malformed",
                     "_ws.lua.error", "fanfare.record.sequence", "fanfare.record.payload", "fanfare.record.topic",
                     "fanfare.directory.node.name", "udp.length")
    frames = [frame for frame in frames if frame["udp.dstport"] != ["9"] and frame["udp.length"] != [EMPTY_UD_SEND]]
    test.assertEqual([frame for frame in frames if "fanfare.type" not in frame], [])
    test.assertEqual(values(frames, "fanfare.malformed") + values(frames, "_ws.lua.error"), [])
    test.assertLessEqual(set("123457"), set(values(frames, "fanfare.type")))
    test.assertIn("1", values(frames, "fanfare.repair"))
    test.assertEqual(dict(zip(values(frames, "fanfare.record.sequence"), values(frames, "fanfare.record.payload"))),
                     {str(number): message.hex() for number, message in enumerate(MESSAGES, 1)})
    test.assertEqual(set(values(frames, "fanfare.record.topic")), {"md.AAPL"})
    test.assertEqual(set(values(frames, "fanfare.directory.node.name")), {"feed", "risk"})
    return frames
