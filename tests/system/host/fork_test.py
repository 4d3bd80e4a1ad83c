"""Children of a process that has a node."""

import contextlib
import os
import signal
from pathlib import Path

from tests.support.harness import LabTest
from tests.support.scenarios import command

FORKER = "tests/system/host/forker"
UDP = [{"transport": "udp"}]


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


class Children(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def test_inherited_handles_are_inert_and_the_stream_stays_whole(self):
        config = command.write_config(self.lab, UDP)
        for way in ("fork", "daemon", "_Fork", "clone", "shared-files", "same-pid"):
            with self.subTest(way):
                subscribers = command.subscribe([self.a, self.b], config, "t")
                as_pid_1 = ["unshare", "--pid", "--kill-child"] if way == "same-pid" else []
                self.a.start(*as_pid_1, FORKER, config, "publish", way).finish()
                for subscriber in subscribers:
                    subscriber.wait_for(command.ENDED)
                    subscriber.signal(signal.SIGTERM)
                    subscriber.wait()
                    command.expect_output(subscriber, "".join(f"{n}\n" for n in range(100)).encode())

    def test_a_child_that_returns_from_a_handler_gets_nothing_more(self):
        timestamps = {"topics": {"t": {"timestamps": True}}}
        for settings in ({}, {"shared_memory": False}, {"threading": "caller"}, timestamps):
            config = command.write_config(self.lab, UDP, **settings)
            for way in ("fork", "clone"):
                with self.subTest(way=way, **settings):
                    self.a.start(FORKER, config, "handlers", way).finish()

    def test_a_child_that_returns_from_the_log_handler_ends(self):
        self.a.start(FORKER, command.write_config(self.lab, UDP), "log-handler", "fork").finish()

    def outlive_the_parent(self, way):
        """Returns the sockets and groups that the host still had once the parent was dead."""
        topics = {"**": {"buffer": "64KiB", "evict_after": "never"}}
        config = command.write_config(self.lab, UDP, topics=topics)
        local, remote = command.subscribe([self.a, self.b], config, "out")
        with_port = command.write_config(self.lab, UDP, topics=topics, **command.METRICS)
        parent = self.a.start(FORKER, with_port, "leave", way)
        held = command.publish(self.a, config, "in", self.lab.write("many", "0123456789\n" * 20000), "--wait-for", 1)
        held.wait_for("subscriber joined")
        for subscriber in (local, remote):
            subscriber.wait_for_bytes(len("last\n"))
        maps = Path(f"/proc/{local.pid}/maps")
        with_log = maps.read_text().count("memfd:")
        parent.signal(signal.SIGUSR1)
        child = int(parent.wait_for(r"^child (\d+)$")[1])
        self.addCleanup(kill, child)
        self.assertIsNone(held.poll())
        parent.kill()

        # No timer does either of these: the topic never evicts, and a silent publisher's log stays mapped.
        held.finish(3)
        local.wait_until(lambda: maps.read_text().count("memfd:") < with_log, "the release of the log")
        local.wait_for(command.VANISHED)
        local.kill()
        traces = self.a.run("sh", "-c", "ss -Huatx; ip -4 maddress show dev eth0 | grep 'inet  *23' || true")

        heir, = command.subscribe([self.b], config, "heir", "--count", 1)
        os.kill(child, signal.SIGUSR1)
        self.assertEqual(heir.finish().stdout, b"mine\n")
        if way == "fork":
            remote.wait_for(command.VANISHED)
        return traces

    def test_a_forked_child_keeps_nothing_of_its_dead_parent(self):
        self.assertEqual(self.outlive_the_parent("fork"), "")

    def test_a_cloned_child_hides_no_death_and_frees_the_ports_for_its_own_node(self):
        self.assertIn("127.0.0.1:9464", self.outlive_the_parent("clone"))
