"""Release 1.0 and today's nodes exchange messages over lossy Soft-RoCE, in two guests that boot once."""

from tests.compat.interop import Interop
from tests.support.harness import LabTest


class SoftRoce(Interop, LabTest):
    rail = {"transport": "verbs", "interface": "eth0"}
    topic = {"evict_after": "never"}  # An emulated guest on a busy machine can stall for seconds.
    messages = 1200

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.sink = cls.lab.guests("source", "sink")
