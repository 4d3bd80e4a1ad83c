"""`fanfare doctor` on UDP rails. Its verbs checks are tested on the double."""

import re
import signal

from tests.support.harness import Direction, LabTest, wait_until

PATIENT = ("--peers", 1, "--timeout", "60s")


class Doctor(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def doctor(self, host, *options, rail=""):
        config = self.lab.write(f"{host.name}.yaml", f"rails: [{{transport: udp, interface: eth0, {rail}}}]")
        return host.start("tools/fanfare", "doctor", "--config", config, *options)

    def test_two_hosts_find_each_other(self):
        for doctor in [self.doctor(host, *PATIENT) for host in (self.a, self.b)]:
            self.assertRegex(doctor.finish().stdout.decode(), r"(?s)ok .*multicast.*\n0 problems")

    def test_a_socket_buffer_that_the_kernel_cuts_gets_its_cure(self):
        report = self.doctor(self.a, "--timeout", "10ms", rail="socket_buffer: 512MiB").finish().stdout.decode()
        for setting in ("rmem_max", "wmem_max"):
            self.assertIn(f"sysctl -w net.core.{setting}={512 << 20}", report)

    def test_jumbo_frames_get_the_packet_size_that_fills_them(self):
        (host,) = self.lab.namespaces("jumbo")
        self.assertNotIn(b"would fill", self.doctor(host, "--timeout", "1ms").finish().stdout)
        for mtu, size in ((4000, 3972), (9216, 8972)):
            host.run("ip", "link", "set", "eth0", "mtu", mtu)
            report = self.doctor(host, "--timeout", "1ms").finish().stdout.decode()
            self.assertIn(f"`packet_size: {size}` would fill the port", report)

    def test_a_second_interface_in_the_subnet_is_a_warning_until_its_cure_is_applied(self):
        (host,) = self.lab.namespaces("twice")
        host.run("sh", "-ec", "ip link add second type veth peer name far; ip address add 10.1.0.200/24 dev second; "
                 "ip link set second up; for f in /proc/sys/net/ipv4/conf/*/arp_[if]*; do echo 0 > $f; done")
        report = self.doctor(host, "--timeout", "1ms").finish().stdout.decode()
        cure = re.search(r"warning +second is in the subnet of eth0 and answers ARP.*`sysctl -w (.*)`", report)
        self.assertTrue(cure, report)
        for name, value in (setting.split("=") for setting in cure[1].split()):
            host.run("sh", "-c", f"echo {value} > /proc/sys/{name.replace('.', '/')}")
        self.assertNotIn(b"ARP", self.doctor(host, "--timeout", "1ms").finish().stdout)

    def test_an_interrupted_one_gives_its_summary(self):
        calls = self.a.ports[0].count(Direction.OUT, "meta l4proto udp")
        doctor = self.doctor(self.a, "--timeout", "600s")
        wait_until(lambda: calls.packets, "its first call")
        doctor.signal(signal.SIGINT)
        self.assertIn("0 problems", doctor.finish().stdout.decode())
