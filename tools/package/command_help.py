"""What the `fanfare` command says of itself under --help=json."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Operand:
    name: str
    repeats: bool  # Any number of times, none included.


@dataclass(frozen=True)
class Option:
    name: str
    value: str  # Empty for a flag. Choices have | between them.
    help: str


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    about: str
    example: str
    operands: list[Operand]
    options: list[Option]


@dataclass(frozen=True)
class Program:
    version: str
    about: str
    example: str
    commands: list[Command]


def describe_command(program: Path, name: str, summary: str) -> Command:
    told = json.loads(subprocess.check_output([program, name, "--help=json"]))
    return Command(name, summary, told["about"], told["example"], [Operand(**entry) for entry in told["operands"]],
                   [Option(**entry) for entry in told["options"]])


def describe(program: Path) -> Program:
    told = json.loads(subprocess.check_output([program, "--help=json"]))
    commands = [describe_command(program, entry["name"], entry["summary"]) for entry in told["commands"]]
    return Program(told["version"], told["about"], told["example"], commands)
