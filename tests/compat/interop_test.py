"""Release 1.0 and today's nodes exchange messages over lossy UDP and through shared memory."""

from tests.compat.interop import Interop
from tests.support.harness import LabTest


class LossyUdp(Interop, LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")


class SharedMemory(Interop, LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source = cls.sink = cls.lab.namespaces("host")[0]


class SharedMemoryInPlace(SharedMemory):
    topic = {"evict_after": "never"}
