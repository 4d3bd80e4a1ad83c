"""Runs a program whose wall clock disagrees with its host's."""

from tests.support.harness.isolation import require_tools


def with_clock_offset(offset: str) -> list[str]:
    """The words to put before a command. `offset` is such as "+30s".

    The `faketime` command would fork, and fail on a semaphore that an earlier process of the same pid left behind.
    `env` loads the library only once inside the host, whose /dev/shm goes with it.
    """
    require_tools("faketime")
    return ["env", "LD_PRELOAD=/usr/$LIB/faketime/libfaketimeMT.so.1", f"FAKETIME={offset}",
            "FAKETIME_DONT_FAKE_MONOTONIC=1"]
