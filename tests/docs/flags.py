"""Writes the commands and their flags into docs/commands.md, from their help texts. `make docs` runs this."""

import re
import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer.main

from gauntlet.cli.main import app

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
_GENERATED = re.compile(r"(?<=<!-- begin generated: make docs -->\n).*(?=<!-- end generated -->)", re.DOTALL)


def commands(name="gauntlet", command=None):
    """Each command that can be run, by its full name."""
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        yield name, command
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", subcommand)


def with_fresh_tables(text):
    parts = []
    for name, command in commands():
        parts += [f"## {name}", textwrap.fill(_prose(command.help), 120, break_on_hyphens=False)]
        hints = get_type_hints(command.callback)
        if rows := [_row(each, hints[each.name]) for each in command.params if not each.hidden]:
            parts.append("\n".join(["| Flag | Meaning |", "|---|---|", *rows]))
    return _GENERATED.sub(lambda _: "\n" + "\n\n".join(parts) + "\n\n", text)


def _row(parameter, hint):
    meaning = _prose(parameter.help)
    if choices := _choices(hint):
        meaning += f" One of {', '.join(f'`{each}`' for each in choices)}."
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return f"| `{value}` | {meaning} |"
    if parameter.required:
        meaning += " Required."
    elif parameter.default is not None and not parameter.is_flag:
        meaning += f" Default: `{str(parameter.default).removesuffix('.0')}`."
    flags = ", ".join(parameter.opts + parameter.secondary_opts)
    return f"| `{flags}{'' if parameter.is_flag else f' {value}'}` | {meaning} |"


def _choices(hint):
    return get_args(hint) if get_origin(hint) is Literal else [one for each in get_args(hint) for one in _choices(each)]


def _prose(help_text):
    """Puts flags, and what Markdown would misread, into code spans."""
    return re.sub(r"'\*[^']*'|(?<![\w`])(--[\w-]*|-H|\$\w+|\*|\{\w+\})", r"`\g<0>`", " ".join(help_text.split()))


if __name__ == "__main__":
    PAGE.write_text(with_fresh_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
