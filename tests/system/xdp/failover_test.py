"""The failover scenarios on XDP rails."""

from tests.support.scenarios import failover

XDP = {"transport": "xdp"}


class OnXdp:
    rails = [XDP] * 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.lab.namespaces("source", "sink1", "sink2")

    @property
    def sinks(self):
        """An XDP interface serves one node."""
        return self.lab.hosts[1:]


class Mirror(OnXdp, failover.RailFaults):
    redundancy = "mirror"


class Failover(OnXdp, failover.RailFaults):
    redundancy = "failover"


class BalanceWithUdp(OnXdp, failover.RailFaults):
    rails = [XDP, {"transport": "udp"}]
    redundancy = "balance"


class Recovery(OnXdp, failover.Recovery):
    pass
