"""Test hosts on private networks: network namespaces, or QEMU guests with Soft-RoCE or emulated cards.

See docs/testing.md.
"""

from tests.support.harness.card_host import Model
from tests.support.harness.case import LabTest
from tests.support.harness.host import Host, Port
from tests.support.harness.isolation import isolate
from tests.support.harness.lab import Lab
from tests.support.harness.process import Process, wait_until
from tests.support.harness.switch import Direction, Rule

__all__ = ["Direction", "Host", "Lab", "LabTest", "Model", "Port", "Process", "Rule", "isolate", "wait_until"]
