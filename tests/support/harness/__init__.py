"""Test hosts on private networks: network namespaces, or QEMU guests with Soft-RoCE. See docs/testing.md."""

from tests.harness.case import LabTest
from tests.harness.host import Host, Port
from tests.harness.isolation import isolate
from tests.harness.lab import Lab
from tests.harness.process import Process, wait_until
from tests.harness.switch import Direction, Rule

__all__ = ["Direction", "Host", "Lab", "LabTest", "Port", "Process", "Rule", "isolate", "wait_until"]
