"""A reader on the publisher's host is spared the packets that go to other hosts."""

import re

from tests.support.harness import LabTest
from tests.support.scenarios import command
from tests.support.scenarios.traffic import LINE_BYTES, lines

UDP = [{"transport": "udp"}]
STEP = 40


class WireCopies(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.here, cls.there = cls.lab.namespaces("here", "there")

    def packets_received(self):
        return int(re.search(r"(?m)^fanfare_packets_received_total\S* (\d+)", command.scrape(self.here))[1])

    def test_a_local_reader_gets_none_while_other_hosts_streams_still_arrive(self):
        config = command.write_config(self.lab, UDP)
        reader, = command.subscribe([self.here], command.write_config(self.lab, UDP, **command.METRICS), "t")
        remote, = command.subscribe([self.there], config, "t")
        pipe, writer = self.lab.open_pipe()
        command.publish(self.here, config, "t", "--wait-for", 2, stdin=pipe)
        sent = 0

        def spares_the_reader():
            nonlocal sent
            before = self.packets_received()
            writer.write(lines(range(sent + 1, sent + STEP + 1)))
            sent += STEP
            for subscriber in (reader, remote):
                subscriber.wait_for_bytes(sent * LINE_BYTES)
            return self.packets_received() - before < STEP / 8

        reader.wait_until(lambda: all(spares_the_reader() for _ in range(10)), "data to pass the reader by")
        other = self.lab.write("other", lines(range(1, 301)))
        command.publish(self.there, config, "t", other, "--wait-for", 2).finish()
        reader.wait_for_bytes((sent + 300) * LINE_BYTES)
        command.expect_output(reader, lines([*range(1, sent + 1), *range(1, 301)]))
