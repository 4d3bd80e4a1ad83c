"""Release 1.0 and today's nodes exchange messages over lossy UDP and through shared memory."""

from tests.compat import release
from tests.compat.interop import TODAY, Capability, Interop
from tests.support.harness import Direction, LabTest, wait_until
from tests.support.scenarios import command

HEARTBEAT = "meta l4proto udp @th,80,8 2"
RESTING_HEARTBEAT = f"{HEARTBEAT} @th,1038,1 1"  # The flag of the packet's first heartbeat.


class LossyUdp(Interop, LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")

    def through_a_narrow_port(self, publishing_program):
        self.sink.ports[0].narrow(20, 64 << 10)
        self.exchange(publishing_program, Capability())
        self.assertGreater(self.sink.ports[0].overflows, 0)

    def test_a_narrow_port_from_1_0(self):
        self.through_a_narrow_port(release.COMMAND)

    def test_a_narrow_port_from_today(self):
        self.through_a_narrow_port(TODAY)

    def test_a_subscriber_of_1_0_keeps_a_stream_that_had_come_to_rest(self):
        pipe, writer = self.lab.open_pipe()
        config = command.write_config(self.lab, [self.rail])
        command.publish(self.source, config, "t", stdin=pipe)
        command.subscribe([self.sink], config, "t")
        resting = self.source.ports[0].count(Direction.OUT, RESTING_HEARTBEAT)
        writer.write(b"early\n")
        wait_until(lambda: resting.packets, "the stream to rest")

        old = self.sink.start(release.COMMAND, "sub", "t", "--config", config)
        old.wait_for(command.STARTED)
        beats = self.source.ports[0].count(Direction.OUT, HEARTBEAT)
        wait_until(lambda: beats.packets >= 15, "heartbeats that go on")
        writer.write(b"late\n")
        old.wait_for_stdout("^late$")
        self.assertNotIn("vanished", old.stderr)


class SharedMemory(Interop, LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source = cls.sink = cls.lab.namespaces("host")[0]


class SharedMemoryInPlace(SharedMemory):
    topic = {"evict_after": "never"}
