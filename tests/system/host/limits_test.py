"""Each of the kernel's limits ends in an error or a refused stream that names it, and the node carries on after it."""

import os
import signal
import unittest

from tests.support.harness import LabTest
from tests.support.scenarios import command

LIMITED = "tests/system/host/limited"
UDP = [{"transport": "udp"}]


class Limits(LabTest):
    @classmethod
    def setUpClass(cls):
        if os.geteuid() != 0:
            raise unittest.SkipTest("it needs root, to become a user whom the limits bind")
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def failures(self, resource, cure, **settings):
        """The limit on file size would cut a file of output short, so that goes through a pipe."""
        config = command.write_config(self.lab, UDP, metrics={"listen": "127.0.0.1:9464-9465"}, **settings)
        program = self.a.start("bash", "-o", "pipefail", "-c", '"$@" 2>&1 | cat', "-", LIMITED, config, resource)
        lines = program.finish().stdout.decode().splitlines()
        self.assertTrue(lines)
        for line in lines:
            self.assertRegex(line, cure)
        return "\n".join(lines)

    def test_descriptors(self):
        self.assertIn("refused: ", self.failures("descriptors", "ulimit -n"))
        self.failures("descriptors", "ulimit -n", shared_memory=False)

    def test_threads(self):
        failures = self.failures("threads", "ulimit -u")
        for thread in ("control", "pager", "rail-0", "metrics"):
            self.assertIn(f"cannot start the thread fanfare-{thread}", failures)

    def test_address_space(self):
        self.assertIn("refused: ", self.failures("address-space", "ulimit -v"))

    def test_data(self):
        self.failures("data", "ulimit -v")

    def test_file_size(self):
        self.failures("file-size", "ulimit -f")

    def test_locked_memory(self):
        self.failures("locked-memory", "ulimit -l")

    def test_a_subscriber_whose_heap_is_full_says_so_and_then_gets_everything(self):
        config = command.write_config(self.lab, UDP, topics={"t": {"evict_after": "never"}})
        for host in (self.a, self.b):
            with self.subTest(host.name):
                # With one arena, the control thread has no memory of its own left either.
                subscriber = self.a.start(LIMITED, config, "heap", env={"MALLOC_ARENA_MAX": "1"})
                subscriber.wait_for(command.READY)
                subscriber.signal(signal.SIGUSR1)
                subscriber.wait_for("^the process is out of memory. Free some")
                publisher = command.publish(host, config, "t", self.lab.write("in", "x\n" * 100), "--wait-for", 1)
                subscriber.wait_for("^the process is out of memory, so")
                subscriber.signal(signal.SIGUSR1)
                subscriber.finish()
                publisher.finish()
