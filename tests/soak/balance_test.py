"""`balance` needs one node with many channels, which the witness has and `fanfare pub` has not."""

from tests.harness import Direction, LabTest, wait_until
from tests.soak import witnesses
from tests.system.scenarios import command


class Balance(LabTest):
    networks = 2

    def test_eight_equal_channels_share_the_rails_before_and_after_a_failure(self):
        source, sink = self.lab.namespaces("source", "sink")
        # One thread for both rails: a busy machine can stall one of two for so long that failing over is right.
        config = command.write_config(self.lab, [{"transport": "udp"}] * 2, redundancy="balance", threading="caller",
                                      topics={"lanes.*": {"evict_after": "never"}})
        subscriber = witnesses.subscriber(sink, config, "lanes.*")
        publisher = witnesses.publisher(source, config, 2, 200, *(f"lanes.{lane}" for lane in range(8)))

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

        publisher.stop()
        subscriber.stop()
        self.assertEqual([record["drained"] for record in publisher.records("closed")], [1] * 8)
        self.assertEqual(subscriber.records("loss"), [])
