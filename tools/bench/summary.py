"""Turns rounds of measurements into tables and a chart."""

import dataclasses
import math
import statistics
from collections.abc import Callable, Sequence

Round = dict[str, dict[str, float]]  # A case's name, to its p50, p99, p99.9 and rate.


@dataclasses.dataclass(frozen=True)
class Target:
    path: str
    measure: str
    case: str
    others: Sequence[str]  # The best of those that ran is the base.
    bound: float

    @property
    def best(self) -> Callable[[list[float]], float]:
        return max if self.measure == "rate" else min

    def ratio(self, rounds: Sequence[Round]) -> float | None:
        others = [name for name in self.others if name in rounds[0]]
        if self.case not in rounds[0] or not others:
            return None
        return statistics.median(
            run[self.case][self.measure] / self.best([run[name][self.measure] for name in others]) for run in rounds)


AERON = ["Aeron", "Aeron, 8 KiB"]
AERON_1024 = [f"{name}, 1024 B" for name in AERON]
TARGETS = [
    Target("UDP", "p50", "Fanfare", ["bare sockets"], 1.10),
    Target("UDP", "p50", "Fanfare", ["Aeron"], 1),
    Target("UDP", "p99", "Fanfare", ["Aeron"], 1),
    Target("UDP", "rate", "Fanfare", AERON, 5),
    Target("UDP, 1024 B", "rate", "Fanfare, 1024 B", AERON_1024, 5),
    Target("UDP, no receive offload", "rate", "Fanfare, no receive offload", AERON, 2),
    Target("UDP, no receive offload, 1024 B", "rate", "Fanfare, no receive offload, 1024 B", AERON_1024, 2),
    Target("UDP, 1% loss", "p99.9", "Fanfare, 1% loss", ["Aeron, 1% loss", "Cyclone, 1% loss"], 0.1),
    Target("UDP, 1% loss", "rate", "Fanfare, 1% loss", ["Fanfare, segmented"], 0.7),
    Target("UDP, 1% loss", "rate", "Fanfare, 1% loss", ["Aeron, 1% loss"], 3),
    Target("UDP, default threading", "p50", "Fanfare, own thread", ["Aeron, own thread"], 1),
    Target("UDP, default threading", "rate", "Fanfare, own thread", ["Aeron, own thread"], 1),
    Target("Shared memory", "p50", "Fanfare, shared memory", ["bare ring"], 1.25),
    Target("Shared memory", "p50", "Fanfare, shared memory", ["Aeron, IPC"], 1),
    Target("Shared memory", "rate", "Fanfare, shared memory", ["Aeron, IPC"], 1.5),
    Target("XDP", "p50", "Fanfare, XDP", ["bare xdp"], 1.3),
    Target("XDP", "p99", "Fanfare, XDP", ["bare xdp"], 1.3),
    Target("XDP", "p50", "Fanfare, XDP", ["Aeron"], 1 / 3),
    Target("XDP", "p99", "Fanfare, XDP", ["Aeron"], 1 / 3),
    Target("Soft-RoCE, emulated", "p50", "Fanfare, verbs", ["bare verbs"], 1.15),
]


def median(rounds: Sequence[Round], case: str, measure: str) -> float:
    return statistics.median(run[case][measure] for run in rounds)


def table(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]) + "\n"


def figures(rounds: Sequence[Round]) -> str:
    rows = [["Case", "p50, µs", "p99, µs", "p99.9, µs", "Million messages/s"]]
    for case, measured in rounds[0].items():
        rows.append([case] + [f"{median(rounds, case, key) / scale:,.2f}" if key in measured else ""
                              for key, scale in (("p50", 1), ("p99", 1), ("p99.9", 1), ("rate", 1e6))])
    return table(rows)


def ratios(rounds: Sequence[Round]) -> str:
    rows = [["Path", "Measure", "Against", "Ratio", "Target", ""]]
    for target in TARGETS:
        ratio = target.ratio(rounds)
        if ratio is None:
            continue
        faster = target.measure == "rate"
        against = " or ".join(name for name in target.others if name in rounds[0])
        met = ratio >= target.bound if faster else ratio <= target.bound
        rows.append([target.path, "throughput" if faster else f"round trip {target.measure}", against, f"{ratio:.2f}",
                     f"{'≥' if faster else '≤'} {target.bound:.2f}", "met" if met else "**missed**"])
    return table(rows)


def against_baseline(rounds: Sequence[Round]) -> str:
    """The median of the rounds' ratios, and their quartiles."""
    def ratio(case: str, measure: str) -> str:
        low, middle, high = statistics.quantiles(
            run[case][measure] / run[f"{case}, baseline"][measure] for run in rounds)
        return f"{middle:.2f} ({low:.2f} to {high:.2f})"

    return table([["Case", "p50", "p99", "Throughput"],
                  *([case, *(ratio(case, measure) for measure in ("p50", "p99", "rate"))]
                    for case in list(rounds[0])[::2])])


def chart(rounds: Sequence[Round]) -> str:
    """Round trips from p50 to p99.9, on a logarithmic axis."""
    cases = sorted((case for case in rounds[0] if "p50" in rounds[0][case]), key=lambda c: median(rounds, c, "p50"))
    bottom = 44 + 22 * len(cases)

    def x(microseconds: float) -> float:
        return round(190 + 80 * (math.log10(microseconds) + 1), 1)

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{bottom + 30}" font-family="sans-serif" '
             'font-size="12">', '<rect width="100%" height="100%" fill="white"/>',
             '<text x="10" y="22" font-weight="bold">Round trip of 64 bytes, from p50 (dot) to p99.9, '
             'on veth and shared memory</text>']
    for power, label in enumerate(["0.1 µs", "1 µs", "10 µs", "100 µs", "1 ms", "10 ms", "100 ms"], start=-1):
        parts += [f'<path d="M{x(10 ** power)} 36V{bottom}" stroke="#ddd"/>',
                  f'<text x="{x(10 ** power)}" y="{bottom + 16}" text-anchor="middle">{label}</text>']
    for row, case in enumerate(cases):
        y, colour = 52 + 22 * row, "#c2410c" if case.startswith("Fanfare") else "#64748b"
        start, end = x(median(rounds, case, "p50")), x(median(rounds, case, "p99.9"))
        parts += [f'<text x="178" y="{y + 4}" text-anchor="end">{case}</text>',
                  f'<path d="M{start} {y}H{end}" stroke="{colour}" stroke-width="3"/>',
                  f'<circle cx="{start}" cy="{y}" r="5" fill="{colour}"/>']
    return "\n".join([*parts, "</svg>\n"])
