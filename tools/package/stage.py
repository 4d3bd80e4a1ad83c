"""Lays out the files of an installation in a folder. It runs under Bazel, which supplies them."""

import argparse
import os
import re
import shutil
import subprocess
from pathlib import Path

from tools.package import command_help, completion, man_page

BUILT = Path("tools/package")
SHARE = Path("share/fanfare")
MAN_PAGE = Path("share/man/man1/fanfare.1")
COMPLETION = Path("share/bash-completion/completions/fanfare")


def read_version() -> str:
    header = next(header for header in listed("headers") if header.name == "version.h")
    return str(re.findall(r'FANFARE_VERSION "(.+)"', header.read_text())[0])


def read_link_flags() -> list[str]:
    """What a C or C++ program must add to the static library."""
    return [*(BUILT / "link_flags.txt").read_text().split(), "-lstdc++", "-lm"]


def listed(name: str) -> list[Path]:
    return [Path(path) for path in (BUILT / f"{name}.txt").read_text().split()]


def place(source: Path, destination: Path, mode: int = 0o644) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
    destination.chmod(mode)


def fill_in(template: Path, folder: Path, values: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / template.stem).write_text(re.sub(r"@(\w+)@", lambda name: values[name[1]], template.read_text()))


def stage_help(tree: Path, prefix: Path) -> None:
    program = command_help.describe(Path("tools/fanfare"))
    values = {"VERSION": program.version, "SHARE": man_page.roff(str(prefix / SHARE)).replace(" ", "\\ ")}
    fill_in(BUILT / "fanfare.1.in", tree / MAN_PAGE.parent, values | man_page.parts(program))
    (tree / COMPLETION).parent.mkdir(parents=True, exist_ok=True)
    (tree / COMPLETION).write_text(completion.script(program))


def stage(tree: Path, prefix: Path, libdir: Path) -> None:
    """Fills `tree` with what belongs under `prefix`."""
    os.umask(0o022)
    version = read_version()
    major = version.partition(".")[0]
    soname = f"libfanfare.so.{major}"
    lib = tree / libdir

    place(Path("tools/fanfare"), tree / "bin/fanfare", 0o755)
    stage_help(tree, prefix)
    for header in listed("headers"):
        place(header, tree / "include/fanfare" / header.name)
    for file in listed("shared_files"):
        place(file, tree / SHARE / Path(*file.parts[1:]))

    place(BUILT / soname, lib / f"libfanfare.so.{version}")
    (lib / soname).symlink_to(f"libfanfare.so.{version}")
    (lib / "libfanfare.so").symlink_to(soname)
    subprocess.run(["ar", "rcsD", lib / "libfanfare.a", BUILT / "fanfare.o"], check=True)
    # The build keeps debug information for some files, for abidiff.
    binaries = [tree / "bin/fanfare", lib / f"libfanfare.so.{version}", lib / "libfanfare.a"]
    subprocess.run(["strip", "--strip-debug", "--enable-deterministic-archives", *binaries], check=True)

    values = {
        "VERSION": version,
        "MAJOR": major,
        "SONAME": soname,
        "PREFIX": str(prefix).replace(" ", "\\ "),
        "LIBDIR": str(libdir),
        "LIBDIR_TO_PREFIX": os.path.relpath(tree, lib),
        "LINK_FLAGS": " ".join(read_link_flags()),
    }
    fill_in(BUILT / "fanfare.pc.in", lib / "pkgconfig", values)
    for template in BUILT.glob("*.cmake.in"):
        fill_in(template, lib / "cmake/fanfare", values)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, required=True, help="where the files will be in the end")
    parser.add_argument("tree", type=Path, help="an empty folder")
    arguments = parser.parse_args()
    stage(arguments.tree, arguments.prefix, Path("lib"))
