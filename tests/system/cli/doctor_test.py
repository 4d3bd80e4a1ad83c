"""`fanfare doctor` on UDP rails. Its verbs checks are tested on the double."""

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

    def test_an_interrupted_one_gives_its_summary(self):
        calls = self.a.ports[0].count(Direction.OUT, "meta l4proto udp")
        doctor = self.doctor(self.a, "--timeout", "600s")
        wait_until(lambda: calls.packets, "its first call")
        doctor.signal(signal.SIGINT)
        self.assertIn("0 problems", doctor.finish().stdout.decode())
