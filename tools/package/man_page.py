"""The parts of fanfare.1.in that come from the command's own help, as roff."""

import re

from tools.package.command_help import Command, Option, Program

# roff would turn these into typographic characters, which a shell does not take.
_LITERAL = {"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}


def roff(text: str) -> str:
    spelled = "".join(_LITERAL.get(c, c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return re.sub(r"(?m)^\.", r"\\&.", spelled)


def example(text: str) -> str:
    return "\n".join([".RS 4", ".EX", *(roff(line.strip()) for line in text.splitlines()), ".EE", ".RE"])


def synopsis(command: Command) -> str:
    words = [rf"\fBfanfare {roff(command.name)}\fR"]
    words += [rf"[\fI{roff(operand.name)}\fR...]" if operand.repeats else rf"\fI{roff(operand.name)}\fR"
              for operand in command.operands]
    return " ".join([*words, r"[\fIOPTION\fR...]"] if command.options else words)


def entry(option: Option) -> str:
    font = "B" if "|" in option.value else "I"
    value = rf" \f{font}{roff(option.value)}\fR" if option.value else ""
    return "\n".join([".TP", rf"\fB\-\-{roff(option.name)}\fR{value}", roff(option.help)])


def section(command: Command) -> str:
    return "\n".join([f".SS {roff(command.name)}", synopsis(command), ".PP", roff(command.about),
                      *map(entry, command.options), ".PP", "Example:", example(command.example)])


def parts(program: Program) -> dict[str, str]:
    return {
        "ABOUT": roff(program.about),
        "SYNOPSIS": "\n.br\n".join(map(synopsis, program.commands)),
        "SUMMARIES": "\n".join(f".TP 10\n.B {roff(each.name)}\n{roff(each.summary)}" for each in program.commands),
        "COMMANDS": "\n".join(map(section, program.commands)),
        "EXAMPLE": example(program.example),
    }
