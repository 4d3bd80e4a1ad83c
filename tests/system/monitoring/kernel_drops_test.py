"""What a host's own kernel drops on arrival is named from its counters and settings."""

from tests.support.harness import Direction
from tests.system.monitoring.deployment import FANFARE, Deployment

# An unprivileged switch may not edit packets, so the damaged ones are made beside those that it drops.
CORRUPTER = """
import socket, struct, sys, time
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
for _ in range(10_000):
    raw.sendto(struct.pack("!4H", 9, 17380, 1008, 1) + bytes(1000), (sys.argv[1], 0))
    time.sleep(0.02)
"""


class KernelDrops(Deployment):
    rate = 500

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def setting(self, host, name, value):
        before = host.run("sysctl", "-n", name).strip()
        host.run("sysctl", "-w", f"{name}={value}")
        self.addCleanup(host.run, "sysctl", "-w", f"{name}={before}")

    def doctor(self, status=0):
        return self.b.start(FANFARE, "doctor", "--config", self.config("doctor"),
                            "--timeout", "1500ms").finish(status).stdout.decode()

    def test_the_reverse_path_filter(self):
        self.setting(self.b, "net.ipv4.conf.eth0.rp_filter", 1)
        route = f"{self.a.ports[0].address}/32", "dev", "lo"
        self.b.run("ip", "route", "add", *route)
        self.addCleanup(self.b.run, "ip", "route", "delete", *route)
        subscriber = self.subscribe(self.b, self.config("risk"))
        self.publish(self.a, self.config("feed"), wait_for=0)
        subscriber.wait_for(r"kernel_drops: this host dropped \d+ packets .*rp_filter is 1 on eth0\. Add a route")
        view = self.watch(self.b, lambda view: view["problems"], "the drops")
        self.assertEqual([(p["kind"], p["detail"], p["rail"]) for p in view["problems"]],
                         [("kernel_drops", "rp_filter", 0)])
        self.assertRegex(self.doctor(1), r"warning +this host dropped .*rp_filter is 1 on eth0")

    def test_bad_checksums(self):
        subscriber = self.subscribe(self.b, self.config("risk"))
        self.publish(self.a, self.config("feed"))
        self.b.ports[0].lose(5, Direction.IN)
        self.a.start("/usr/bin/python3", "-c", CORRUPTER, self.b.ports[0].address)
        subscriber.wait_for(r"kernel_drops: this host dropped \d+ packets? with a bad checksum.*ethtool -K eth0")

    def test_a_full_socket_buffer(self):
        topic = "{slow_subscriber: skip}"
        subscriber = self.subscribe(self.b, self.config("risk", topic, "socket_buffer: 64KiB"))
        self.rate = 2000
        self.publish(self.a, self.config("feed", topic))
        self.b.start("sh", "-c", 'while kill -STOP "$0"; do sleep 0.2; kill -CONT "$0"; sleep 0.3; done',
                     subscriber.pid)
        subscriber.wait_for(r"kernel_drops: .* at a full UDP socket buffer.*`socket_buffer` and net\.core\.rmem_max")

    def test_the_limit_on_memberships(self):
        self.setting(self.b, "net.ipv4.igmp_max_memberships", 2)
        self.assertIn("igmp_max_memberships is 2, so a node that joins every group opens 129 sockets", self.doctor())
        self.b.run("sysctl", "-w", "net.ipv4.igmp_max_memberships=0")
        self.assertRegex(self.doctor(1), r"PROBLEM .*raise net\.ipv4\.igmp_max_memberships")
        self.b.start(FANFARE, "sub", "orders", "--config", self.config("risk")).wait_for("igmp_max_memberships")
