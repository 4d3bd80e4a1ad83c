"""Writes Fanfare's Debian package into a folder. It runs under Bazel, which supplies the files."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.package.stage import MAN_PAGE, read_link_flags, read_version, stage

DESCRIPTION = """reliable multicast pub/sub over RDMA, UDP, AF_XDP and shared memory
 The fanfare command, C and C++ headers, shared and static libraries, example
 configurations and a Grafana dashboard. The suggested packages are needed
 only to link with the static library."""


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.check_output(command, cwd=cwd, text=True).strip()


def run_time_dependencies(work: Path, programs: list[Path]) -> str:
    # dpkg-shlibdeps insists on a source package's control file, even an empty one.
    (work / "debian/control").touch()
    answer = output_of("dpkg-shlibdeps", "-O", "--warnings=1", *programs, cwd=work)
    return answer.removeprefix("shlibs:Depends=")


def static_link_dependencies() -> list[str]:
    names = [f"lib{flag[2:]}.so" for flag in read_link_flags() if flag.startswith("-l")]
    paths = [os.path.abspath(output_of("g++", f"-print-file-name={name}")) for name in names]
    owners = output_of("dpkg-query", "--search", *filter(os.path.exists, paths))
    return sorted({line.partition(":")[0] for line in owners.splitlines()})


def build(work: Path, folder: Path) -> Path:
    version = read_version()
    architecture = output_of("dpkg", "--print-architecture")
    libdir = Path("lib", output_of("dpkg-architecture", "--query", "DEB_HOST_MULTIARCH"))
    root = work / "debian/fanfare"
    stage(root / "usr", Path("/usr"), libdir)
    programs = [root / "usr/bin/fanfare", root / "usr" / libdir / f"libfanfare.so.{version}"]
    subprocess.run(["strip", "--strip-unneeded", *programs], check=True)
    subprocess.run(["gzip", "--best", "--no-name", root / "usr" / MAN_PAGE], check=True)
    files = sorted(path for path in root.rglob("*") if path.is_file() and not path.is_symlink())

    (root / "DEBIAN").mkdir()
    control = {
        "Package": "fanfare",
        "Version": version,
        "Architecture": architecture,
        "Maintainer": f"{os.environ.get('DEBFULLNAME', 'Fanfare')} <{os.environ.get('DEBEMAIL', 'root@localhost')}>",
        "Installed-Size": str(sum(file.stat().st_size for file in files) // 1024 + 1),
        "Depends": run_time_dependencies(work, programs),
        # libibverbs loads its drivers at run time, so no linker sees them.
        "Recommends": "ibverbs-providers" if "-libverbs" in read_link_flags() else "",
        "Suggests": ", ".join(static_link_dependencies()),
        "Section": "net",
        "Priority": "optional",
        "Description": DESCRIPTION,
    }
    metadata = {
        "control": "".join(f"{field}: {value}\n" for field, value in control.items() if value),
        "md5sums": "".join(f"{hashlib.md5(f.read_bytes()).hexdigest()}  {f.relative_to(root)}\n" for f in files),
        "shlibs": f"libfanfare {version.partition('.')[0]} fanfare (>= {version})\n",
        "triggers": "activate-noawait ldconfig\n",
    }
    for name, text in metadata.items():
        (root / "DEBIAN" / name).write_text(text)

    folder.mkdir(parents=True, exist_ok=True)
    package = folder / f"fanfare_{version}_{architecture}.deb"
    output_of("dpkg-deb", "--root-owner-group", "--build", root, package)
    return package


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(build(Path(scratch), Path(sys.argv[1])))
