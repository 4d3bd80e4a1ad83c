"""The base class of tests that need hosts."""

import unittest
from typing import ClassVar

from tests.support.harness.lab import Lab


class LabTest(unittest.TestCase):
    """The tests of a class share one lab, which is reset after each. Add hosts to it in `setUpClass`."""

    networks: ClassVar[int] = 1
    lab: ClassVar[Lab]

    @classmethod
    def setUpClass(cls) -> None:
        cls.lab = cls.enterClassContext(Lab(cls.networks))

    def setUp(self) -> None:
        self.addCleanup(self.lab.reset)
