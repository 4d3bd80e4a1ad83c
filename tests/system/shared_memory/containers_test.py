"""Who may map a log. Each process has its own user, and its own network and PID namespaces, as in a container."""

import os
import shutil
import tempfile
from pathlib import Path

from tests.support.harness import Host, LabTest, Process, wait_until

ALICE, BOB, CREW = 61001, 61002, 61100


class Containers(LabTest):
    a: Host
    b: Host

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")
        # Other users cannot reach the build's files.
        cls.home = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir="/tmp")))
        cls.home.chmod(0o755)
        cls.program = shutil.copy("tests/system/shared_memory/peer", cls.home)

    def setUp(self) -> None:
        super().setUp()
        self.sockets = Path(tempfile.mkdtemp(dir=self.home))
        self.sockets.chmod(0o777)
        self.directory = f"shared_memory_directory: {self.sockets}\n"
        self.group = f"shared_memory_group: '{CREW}'\n"

    def peer(self, host: Host, user: int, groups: list[int], yaml: str, *arguments: str) -> Process:
        config = self.home / f"{arguments[0]}.yaml"
        config.write_text(f"rails: [{{transport: udp, interface: eth0}}]\ntopics: {{'**': {{buffer: 64KiB}}}}\n{yaml}")
        config.chmod(0o644)
        identity = [f"--reuid={user}", f"--regid={user}", f"--groups={','.join(map(str, [user, *groups]))}"]
        return host.start("unshare", "--pid", "--kill-child", "setpriv", *identity, "--pdeathsig=KILL", self.program,
                          "--config", config, "--count=1000", *arguments)

    def shares(self, yaml: str, reader: int, groups: list[int], host: Host, readers_yaml: str = "") -> bool:
        """Alice publishes. Every message must arrive, and this says whether it came through shared memory."""
        subscriber = self.peer(host, reader, groups, yaml + readers_yaml, "sub", "--ends=1")
        subscriber.wait_for("^ready$")
        self.assertIn("complete 1,", self.peer(self.a, ALICE, [CREW], yaml, "pub", "--subscribers=1").finish().stderr)
        self.assertIn("delivered 1000, lost 0", subscriber.finish().stderr)
        self.assertEqual(os.listdir(self.sockets), [])
        return "local streams 1" in subscriber.stderr

    def test_one_user_shares_within_a_network_namespace_but_not_across(self) -> None:
        self.assertTrue(self.shares("", ALICE, [], self.a))
        self.assertFalse(self.shares("", ALICE, [], self.b))

    def test_one_user_shares_across_namespaces_through_a_directory(self) -> None:
        self.assertTrue(self.shares(self.directory, ALICE, [], self.b))

    def test_two_users_share_across_namespaces_with_a_group_and_no_network(self) -> None:
        self.a.ports[0].blackhole()
        self.assertTrue(self.shares(self.directory + self.group, BOB, [CREW], self.b))

    def test_another_user_gets_the_rails_without_a_group(self) -> None:
        self.assertFalse(self.shares("", BOB, [CREW], self.a))
        self.assertFalse(self.shares(self.directory, BOB, [CREW], self.b))

    def test_a_user_outside_the_group_gets_the_rails(self) -> None:
        self.assertFalse(self.shares(self.directory + self.group, BOB, [], self.b))

    def test_only_the_publishers_setting_opens_its_logs(self) -> None:
        self.assertFalse(self.shares("", BOB, [CREW], self.a, readers_yaml=self.group))

    def test_a_killed_nodes_socket_is_cleared_away(self) -> None:
        yaml = self.directory + self.group
        self.peer(self.b, BOB, [CREW], yaml, "sub").wait_for("^ready$")
        survivors = os.listdir(self.sockets)
        victim = self.peer(self.a, ALICE, [CREW], yaml, "pub", "--subscribers=1", "--delay=60000")
        wait_until(lambda: len(os.listdir(self.sockets)) == 2, "the publisher's socket")
        victim.kill()
        wait_until(lambda: os.listdir(self.sockets) == survivors, "the removal of the socket")
