"""`balance` needs one node with many channels, which the witness has and `fanfare pub` has not."""

from tests.support.harness import Direction, LabTest, wait_until
from tests.support.scenarios import command, failover
from tests.support.witness import witnesses

LANES = [f"lanes.{lane}" for lane in range(8)]


class Balance(LabTest):
    networks = 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")

    def start(self, **settings):
        config = command.write_config(self.lab, [{"transport": "udp"}] * 2, redundancy="balance", **settings)
        self.subscribers = [witnesses.subscriber(host, config, *patterns)
                            for host in (self.sink, self.source) for patterns in (["lanes.*"], LANES)]
        self.publisher = witnesses.publisher(self.source, config, 2, 200, *LANES, subscribers=len(self.subscribers))

    def finish(self):
        self.publisher.stop()
        self.assertEqual([record["drained"] for record in self.publisher.records("closed")], [1] * 8)
        for subscriber in self.subscribers:
            subscriber.process.wait_for(command.ENDED, times=8)
            subscriber.stop()
            self.assertEqual(subscriber.records("loss"), [])

    def test_eight_channels_lose_nothing_when_either_rail_fails(self):
        self.start()
        for port in self.source.ports:
            self.subscribers[0].wait_for_messages(200)
            with failover.port_down(port):
                for subscriber in self.subscribers:
                    subscriber.wait_for_messages(200)
        self.finish()

    def test_eight_equal_channels_share_the_rails_before_and_after_a_failure(self):
        # One thread for both rails: a busy machine can stall one of two for so long that failing over is right.
        self.start(threading="caller")
        source, subscriber = self.source, self.subscribers[0]

        def first_rails_share():
            """Or -1 while both rails carry the same messages, which would also split the bytes evenly."""
            before = subscriber.messages
            rules = [port.count(Direction.OUT, command.DATA_PACKET) for port in source.ports]
            subscriber.wait_for_messages(800)
            for rule in rules:
                rule.lift()
            if sum(rule.packets for rule in rules) > 1.4 * (subscriber.messages - before):
                return -1
            return rules[0].bytes / max(1, sum(rule.bytes for rule in rules))

        wait_until(lambda: 0.4 <= first_rails_share() <= 0.6, "an even split")
        source.ports[0].down()
        wait_until(lambda: first_rails_share() == 0, "the second rail to carry everything")
        source.ports[0].up()
        wait_until(lambda: 0.4 <= first_rails_share() <= 0.6, "an even split again")
        self.finish()
