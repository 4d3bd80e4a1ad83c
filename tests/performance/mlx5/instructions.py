#!/usr/bin/env python3
"""Counts the instructions of whole calls through the real mlx5 provider, or its queues, on the stand-in card.

It prints the median call of each kind, by function:

    bazel run //tests/performance/mlx5:instructions
    bazel run //tests/performance/mlx5:instructions -- --lines direct    # By source line, if built with --copt=-g
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

BURST = 512
# At most a tenth above the counts in docs/performance.md, to catch a regression.
CEILINGS = {
    "plain": {"lone publish": 900, "lone poll": 850, "backlog, sending": 143, "backlog, receiving": 103},
    "direct": {"lone publish": 600, "lone poll": 600, "backlog, sending": 129, "backlog, receiving": 86},
}
# The program's own loops, its marks, and its stopping of the clock. Reading the clock counts.
UNCOUNTED = re.compile(r"main$|fanfare::testing::")


def read_dump(path: Path, by_line: bool) -> tuple[str, Counter[str]]:
    """Returns the label of the stretch, and the instructions of each function or line in it."""
    label, library, function, file, previous = "", "", "", "", ""
    costs: Counter[str] = Counter()
    for line in path.read_text().splitlines():
        if line.startswith("desc: Trigger: "):
            label = line.removeprefix("desc: Trigger: Client Request: ")
        elif line.startswith("ob="):
            library = Path(line[3:]).name
        elif line.startswith("fn="):
            function = f"unnamed, in {library}" if line.startswith("fn=0x") else line[3:]
        elif line.startswith(("fl=", "fi=", "fe=")):
            file = Path(line[3:]).name
        elif line[:1].isdigit() and " " in line and not previous.startswith("calls="):
            number, count = line.split()[:2]
            if not UNCOUNTED.match(function):
                costs[f"{file}:{number} in {function}" if by_line else function] += int(count)
        previous = line
    return label, costs


def measure(path: str, by_line: bool) -> dict[str, Counter[str]]:
    """Gives the median stretch of each kind."""
    found: dict[str, list[Counter[str]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["valgrind", "--quiet", "--tool=callgrind", "--fair-sched=yes", "--instr-atstart=no",
             "--separate-threads=yes", "--compress-strings=no", "--compress-pos=no",
             f"--callgrind-out-file={folder}/dump", "tests/performance/mlx5/marked_calls", path],
            check=True, timeout=120)
        for dump in Path(folder).glob("dump.*-01"):
            label, costs = read_dump(dump, by_line)
            found[label].append(costs)
    return {name: sorted(found[name], key=Counter.total)[len(found[name]) // 2] for name in CEILINGS[path]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lines", action="store_true", help="profile by source line")
    parser.add_argument("path", nargs="?", choices=list(CEILINGS), help="by default each")
    arguments = parser.parse_args()
    over = []
    for path in [arguments.path] if arguments.path else CEILINGS:
        for name, costs in measure(path, arguments.lines).items():
            messages, ceiling = BURST if name.startswith("backlog") else 1, CEILINGS[path][name]
            print(f"{path}, {name}: {costs.total() / messages:.0f} instructions a message (at most {ceiling})")
            for place, count in costs.most_common():
                if count / messages >= 0.1:
                    print(f"  {count / messages:6.1f}  {place[:130]}")
            if not 0 < costs.total() <= ceiling * messages:
                over.append(f"{path}, {name}")
    if over:
        print("over the ceiling:", "; ".join(over))
    return 1 if over else 0


if __name__ == "__main__":
    sys.exit(main())
