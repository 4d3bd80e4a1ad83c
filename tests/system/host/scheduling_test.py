"""The CPUs and the policy of a node's threads."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

from tests.support.harness import LabTest
from tests.support.scenarios import command

CPUS = os.sched_getaffinity(0)
FIRST, LAST = min(CPUS), max(CPUS)
THREADS = ("control", "pager", "metrics", "rail-0")


def threads_of(process):
    """Maps each of Fanfare's threads to its policy, priority and CPUs."""
    found = {}
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        name, tid = (task / "comm").read_text().strip(), int(task.name)
        if name.startswith("fanfare-"):
            found[name.removeprefix("fanfare-")] = (
                os.sched_getscheduler(tid), os.sched_getparam(tid).sched_priority, os.sched_getaffinity(tid))
    return found


class Threads(LabTest):
    @classmethod
    def setUpClass(cls):
        if len(CPUS) < 2 or subprocess.run(["chrt", "--fifo", "9", "true"], check=False).returncode != 0:
            raise unittest.SkipTest("it needs two CPUs, and the right to use SCHED_FIFO")
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def start(self, who, under=(), rail=None, **settings):
        config = command.write_config(self.lab, [{"transport": "udp", **(rail or {})}], **command.METRICS, **settings)
        return self.a.start(*under, "tests/system/host/pinned", config, LAST, who)

    def threads(self, *arguments, **settings):
        process = self.start(*arguments, **settings)
        process.wait_for(command.READY)
        found = process.wait_until(lambda: len(now := threads_of(process)) == len(THREADS) and now, "every thread")
        process.kill()
        return found, process.stderr

    def test_a_pinned_real_time_caller_passes_on_neither(self):
        others = CPUS - {LAST} if len(CPUS) > 2 else CPUS
        for who in ("main", "worker"):
            with self.subTest(who):
                found, log = self.threads(who)
                self.assertEqual(found, dict.fromkeys(THREADS, (os.SCHED_OTHER, 0, others)))
                self.assertNotIn("starves", log)

    def test_such_a_caller_gets_its_messages_while_it_spins(self):
        subscriber = self.start("main")
        subscriber.wait_for(command.READY)
        config = command.write_config(self.lab, [{"transport": "udp"}])
        publisher = self.b.start("taskset", "--cpu-list", FIRST, "sh", "-c",
                                 f"kill -{signal.SIGUSR1:d} {subscriber.pid}; "
                                 f"seq 100 | {command.FANFARE} pub t --wait-for 1 --config {config}")
        subscriber.finish()
        publisher.finish()

    def test_taskset_and_a_lower_policy_for_the_whole_process_are_kept(self):
        found, _ = self.threads("plain", ["taskset", "--cpu-list", FIRST, "chrt", "--batch", 0])
        self.assertEqual(found, dict.fromkeys(THREADS, (os.SCHED_BATCH, 0, {FIRST})))

    def test_a_real_time_caller_on_the_only_cpu_is_warned(self):
        found, log = self.threads("main", ["taskset", "--cpu-list", LAST])
        self.assertEqual(found, dict.fromkeys(THREADS, (os.SCHED_OTHER, 0, {LAST})))
        self.assertRegex(log, f"real-time and pinned to CPU {LAST}.*starves.*housekeeping_cpus")

    def test_a_rail_takes_its_policy_and_the_other_threads_keep_away(self):
        for name, policy in (("fifo", os.SCHED_FIFO), ("round_robin", os.SCHED_RR)):
            with self.subTest(name):
                found, _ = self.threads("plain", rail={"scheduling": name, "scheduling_priority": 7, "cpu": LAST})
                self.assertEqual(found.pop("rail-0"), (policy, 7, {LAST}))
                self.assertEqual(list(found.values()), [(os.SCHED_OTHER, 0, CPUS - {LAST})] * 3)

    def test_a_policy_that_cannot_work_is_refused_with_the_cure(self):
        fifo = {"scheduling": "fifo"}
        unprivileged = ["prlimit", "--rtprio=0", "setpriv", "--bounding-set=-sys_nice", "--inh-caps=-sys_nice"]
        for cure, under, rail, settings in (
                ("`ulimit -r 1`", unprivileged, fifo, {}),
                ("Lift RLIMIT_RTTIME", ["prlimit", "--rttime=200000"], fifo, {}),
                ("set scheduling to fifo", [], {"scheduling_priority": 5}, {}),
                ("the thread that polls", [], fifo, {"threading": "caller"}),
                ("give the rail a cpu", [], fifo, {"idle": "spin"}),
                ("give the rail a cpu", [], {**fifo, "cpu": LAST}, {"idle": "spin", "housekeeping_cpus": [LAST]})):
            with self.subTest(cure):
                error = self.start("plain", under, rail, **settings).finish(2).stderr
                self.assertIn("rails[0].scheduling", error)
                self.assertIn(cure, error)
