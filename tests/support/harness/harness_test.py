"""Other tests trust these faults to be real, and to end."""

import signal
import sys

from tests.support.harness import Direction, LabTest

LISTEN = """
import socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.bind(("", 9000))
print("ready", file=sys.stderr, flush=True)
while True:
    print(s.recv(100).decode(), flush=True)
"""

SEND = """
import socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for _ in range(int(sys.argv[3])):
    s.sendto(sys.argv[2].encode(), (sys.argv[1], 9000))
"""


class Namespaces(LabTest):
    networks = 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def listen(self, host):
        listener = host.start(sys.executable, "-c", LISTEN)
        listener.wait_for("^ready$")
        return listener

    def send(self, host, port, text, times=1):
        host.run(sys.executable, "-c", SEND, port.address, text, times)

    def test_a_host_has_no_route_out(self):
        routes = [line.split()[0] for line in self.a.run("ip", "route").splitlines()]
        self.assertEqual(routes, ["10.1.0.0/24", "10.2.0.0/24"])

    def test_hosts_share_no_memory(self):
        self.a.run("touch", "/dev/shm/mine")
        self.assertEqual(self.b.run("ls", "/dev/shm"), "")

    def test_loss_counts_exactly_what_it_drops(self):
        listener = self.listen(self.b)
        loss = self.b.ports[0].lose(50, Direction.IN)
        self.send(self.a, self.b.ports[0], "x", 100)
        loss.lift()
        self.send(self.a, self.b.ports[0], "end")
        listener.wait_for_stdout("end")
        self.assertTrue(10 < loss.packets < 90, loss.packets)
        self.assertEqual(listener.stdout.count(b"x"), 100 - loss.packets)

    def test_a_blackhole_takes_one_direction_of_one_network(self):
        at_a, at_b = self.listen(self.a), self.listen(self.b)
        hole = self.a.ports[0].blackhole(Direction.OUT, "udp dport 9000")
        self.send(self.a, self.b.ports[0], "swallowed")
        self.send(self.a, self.b.ports[1], "other network")
        self.send(self.b, self.a.ports[0], "other direction")
        at_a.wait_for_stdout("other direction")
        at_b.wait_for_stdout("other network")
        self.assertEqual((hole.packets, at_b.stdout), (1, b"other network\n"))

    def test_reset_undoes_every_fault(self):
        self.a.ports[0].remove_device()
        self.a.ports[1].down()
        self.b.ports[0].blackhole()
        self.b.ports[1].unplug()
        self.assertRegex(self.a.run("ip", "-brief", "link"), r"\Alo .*\neth1\S* +DOWN .*\n\Z")
        self.assertIn("NO-CARRIER", self.b.run("ip", "link", "show", "eth1"))
        self.lab.reset()
        listener = self.listen(self.b)
        for port in self.b.ports:
            self.send(self.a, port, port.interface)
            listener.wait_for_stdout(port.interface)

    def test_waiting_fails_at_once_when_the_process_ends(self):
        with self.assertRaisesRegex(AssertionError, "exit status 7"):
            self.a.start("sh", "-c", "exit 7").wait_for("never")

    def test_death_by_signal_is_reported_as_a_shell_would(self):
        listener = self.listen(self.a)
        listener.signal(signal.SIGTERM)
        self.assertEqual(listener.wait(), 128 + signal.SIGTERM)
