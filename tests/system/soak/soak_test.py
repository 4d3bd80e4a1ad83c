"""A few seconds of the soak."""

from tests.support.harness import LabTest
from tests.system.soak.soak import Soak


class ShortSoak(LabTest):
    def test_the_promise_holds_through_every_kind_of_fault(self):
        hosts = self.lab.namespaces("source", "sink", "victims")
        soak = Soak(self.lab, "udp", hosts, rate=1000, longest_fault=1.5, seed=1)
        soak.run(seconds=6)
        for figure in ("messages verified", "messages reported lost", "steady publisher: unicast_repairs"):
            self.assertGreater(soak.figures[figure], 0, soak.figures)
