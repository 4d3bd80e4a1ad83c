"""Builds release 1.0 from the repository's history into a cache, and finds it there: `release BAZEL [FLAG...]`."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tests.support.harness import guest_kernel

COMMIT = "b00977b8fb9aea12a20aaddc4ef53ee4e82c7b0c"
PREFIX = guest_kernel.cache().with_name("release-1.0")
COMMAND = PREFIX / "bin/fanfare"
LIBRARY = PREFIX / "lib/libfanfare.so.1"
SOURCE = PREFIX / "source"

# Optimising changes neither the interface nor the packets, and takes most of the time. abidiff needs the -g.
_BUILD_FLAGS = ["--compilation_mode=fastbuild", "--strip=never", "--noshow_progress", "--ui_event_filters=-info",
                "--experimental_convenience_symlinks=ignore",
                "--per_file_copt=middleware/(c_api|control|devices|node)/,middleware/metrics/prometheus@-g"]


def require() -> None:
    if not PREFIX.exists():
        raise unittest.SkipTest(f"no release 1.0 in {PREFIX}; `tools/dev test //tests/compat/...` builds it")


def build(bazel: str, flags: list[str]) -> None:
    checkout = Path(__file__).resolve().parents[2]
    archive = subprocess.run(["git", "-C", checkout, "archive", COMMIT], stdout=subprocess.PIPE, check=False)
    if archive.returncode != 0:
        sys.exit(f"Release 1.0 is commit {COMMIT}, which this checkout lacks. Run `git fetch --unshallow`.")
    print(f"Building release 1.0 into {PREFIX} for the compatibility tests.", flush=True)
    PREFIX.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=PREFIX.parent) as directory:
        work = Path(directory)
        source, tree = work / "source", work / "tree"
        source.mkdir()
        subprocess.run(["tar", "--extract", "--directory", source], input=archive.stdout, check=True)
        subprocess.run([bazel, "--batch", f"--output_base={work}/output", "run", *flags, *_BUILD_FLAGS,
                        "//tools/package:stage", "--", "--prefix", PREFIX, tree], cwd=source, check=True)
        shutil.move(source, tree / SOURCE.name)
        tree.rename(PREFIX)  # Last, so that an interrupted build leaves nothing to be mistaken for a whole one.


if __name__ == "__main__" and not PREFIX.exists():
    build(sys.argv[1], sys.argv[2:])
