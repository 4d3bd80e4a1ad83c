"""Files to send: market data and lidar scans, generated or from a folder of real ones."""

import dataclasses
import os
import random
from collections.abc import Sequence
from pathlib import Path

from tests.support.harness import Lab

FOLDER_VARIABLE = "FANFARE_SAMPLES"


@dataclasses.dataclass
class Sample:
    """Files that one `fanfare pub` sends, and their `--format`."""

    files: Sequence[Path]
    file_format: str

    def content(self) -> bytes:
        return b"".join(file.read_bytes() for file in self.files)

    def count_messages(self) -> int:
        if self.file_format == "whole":
            return len(self.files)
        content, offset, messages = self.content(), 0, 0
        while offset < len(content):
            offset += 2 + int.from_bytes(content[offset:offset + 2], "big")
            messages += 1
        return messages


def generate_market_data(lab: Lab, messages: int = 12_012) -> Sample:
    """Messages of 12 to 50 bytes, as in ITCH 5.0."""
    generator = random.Random(messages)
    sizes = generator.choices(range(12, 51), k=messages)
    content = b"".join(size.to_bytes(2, "big") + generator.randbytes(size) for size in sizes)
    return Sample([lab.write("market.u16", content)], "u16")


def generate_scans(lab: Lab) -> Sample:
    """Two messages as large as lidar scans."""
    sizes = (1_100_003, 1_090_001)
    return Sample([lab.write(f"scan{size}.bin", random.Random(size).randbytes(size)) for size in sizes], "whole")


def market_data(lab: Lab) -> Sample:
    return _real_files("*.u16", "u16") if FOLDER_VARIABLE in os.environ else generate_market_data(lab)


def scans(lab: Lab) -> Sample:
    return _real_files("*.ply", "whole") if FOLDER_VARIABLE in os.environ else generate_scans(lab)


def _real_files(pattern: str, file_format: str) -> Sample:
    folder = Path(os.environ[FOLDER_VARIABLE])
    files = sorted(folder.glob(pattern))
    if not files:
        raise FileNotFoundError(f"{folder} has no {pattern} file; set {FOLDER_VARIABLE} to the absolute path of a "
                                "folder that has, or unset it to use generated data")
    return Sample(files, file_format)
