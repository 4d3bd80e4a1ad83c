"""Sends files between two Soft-RoCE guests through a lossy switch, checks every byte and prints what it took."""

import argparse
import os
import sys
import unittest
from pathlib import Path

from tests.support.harness import Lab, isolate
from tests.support.scenarios import delivery, samples


def print_table(results: dict[str, tuple[Path, delivery.Transfer]]) -> None:
    rows = [["file", "messages", "bytes", "multicast", "dropped out", "dropped back", "NAKs", "unicast repairs",
             "multicast repairs"]]
    for name, (file, result) in results.items():
        sent = result.publisher
        figures = [sent["messages_published"], file.stat().st_size, sent["data_packets_sent"], result.dropped_out,
                   result.dropped_back, sent["naks_received"], sent["unicast_repairs"], sent["multicast_repairs"]]
        rows.append([name, *(f"{figure:,}" for figure in figures)])
    widths = [max(map(len, column)) for column in zip(*rows)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(cells, widths[1:])), sep="  ")


def run(transport: str, own_files: list[Path]) -> None:
    with Lab() as lab:
        if transport == "verbs":
            print("Booting two QEMU guests, each with a Soft-RoCE HCA.")
            source, sink = lab.guests("source", "sink")
            sinks = [sink, sink]
        else:
            source, *sinks = lab.namespaces("source", "sink1", "sink2", "sink3")
        print(f"Sending to 2 subscribers on the publisher's host and {len(sinks)} elsewhere. "
              f"The switch drops {delivery.LOSS_PERCENT}% of packets each way.\n")
        results = {}
        for file in own_files or [samples.generate_market_data(lab).files[0], samples.generate_scans(lab).files[0]]:
            sample = samples.Sample([file], "u16" if file.suffix == ".u16" else "whole")
            results[file.name] = file, delivery.transfer(lab, {"transport": transport}, source, sinks, sample)
        print_table(results)
        print("\nEvery subscriber received every byte. The columns from `multicast` on count packets.")


def main() -> None:
    isolate()
    parser = argparse.ArgumentParser(prog="tools/dev demo verbs", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE",
                        help="sent as one message of up to 2 MiB, or as many if it is named *.u16 (default: generated)")
    parser.add_argument("--transport", choices=["verbs", "udp"], default="verbs", help="udp runs in namespaces instead")
    options = parser.parse_args()
    files = [Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."), file).resolve() for file in options.files]
    try:
        run(options.transport, files)
    except (AssertionError, OSError, unittest.SkipTest) as error:
        sys.exit(f"The demo failed: {error}")


if __name__ == "__main__":
    main()
