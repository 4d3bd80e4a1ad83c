"""Whichever allocation fails, a call throws Error or the node tries again, and no message is lost."""

from tests.support.harness import LabTest
from tests.support.scenarios import command

UDP = {"transport": "udp"}


class Allocations(LabTest):
    networks = 2

    def sweep(self, mode, cases):
        """The cases spend most of their time waiting to try again, so they run together, each in its own domain."""
        host, = self.lab.namespaces(mode)
        programs = []
        for index, (number, rails, settings) in enumerate(cases):
            config = command.write_config(self.lab, rails, domain=f"d{index}", topics={"**": {"buffer": "512KiB"}},
                                          **settings)
            programs.append(host.start("tests/system/host/failing_allocator", config, mode, number))
        for case, program in zip(cases, programs):
            with self.subTest(case):
                failures = int(program.finish(timeout=200).wait_for(r"^failures (\d+)$")[1])
                print(f"{case}: {failures} failed allocations")
                self.assertGreater(failures, 100)
                self.assertIn("out of memory", program.stderr)

    def cases(self, *numbers):
        return [(number, rails, settings) for number in numbers for rails, settings in (
            ([UDP], {}),
            ([UDP, UDP], {"shared_memory": False, "metrics": {"listen": "127.0.0.1:9464-9499"}}),
            ([UDP], {"threading": "caller", "shared_memory_directory": "/dev/shm"}))]

    def test_each_call_site_fails_once(self):
        self.sweep("sites", self.cases(1, 2))

    def test_everything_fails_for_a_while(self):
        self.sweep("outages", self.cases(1))
