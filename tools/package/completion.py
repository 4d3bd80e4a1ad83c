"""Bash completion: tables from the command's own help, and completion.sh, which reads them."""

import shlex
from pathlib import Path

from tools.package.command_help import Command, Program


def case_for(command: Command) -> str:
    options = " ".join(f"[--{option.name}]={shlex.quote(option.value)}" for option in command.options)
    operands = " ".join(shlex.quote(operand.name) for operand in command.operands if not operand.repeats)
    rest = "".join(operand.name for operand in command.operands if operand.repeats)
    return f"    {command.name}) options=({options}) operands=({operands}) rest={shlex.quote(rest)} ;;\n"


def script(program: Program) -> str:
    return f"""{Path("tools/package/completion.sh").read_text()}
_fanfare_tables() {{
  commands=({" ".join(command.name for command in program.commands)})
  case $1 in
{"".join(map(case_for, program.commands))}    *) return 1 ;;
  esac
}}
"""
