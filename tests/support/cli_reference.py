"""Generate `docs/cli.md` from the argument parsers. `make docs` runs this module."""

import argparse

from cxr_demo.cli.parser import build_parser as build_app_parser
from tests.support.processes import ROOT
from train.cli.parser import build_parser as build_train_parser

REFERENCE_PATH = ROOT / "docs/cli.md"
_INTRODUCTION = """# Command-line reference

`make docs` generates this page from the argument parsers. In a checkout, `python -m cxr_demo` is
the same as `cxr-demo`, and `python -m train` is the same as `cxr-train`.
"""


def get_command_parsers():
    """Return each subcommand's parser and summary, by full name, such as "cxr-demo predict"."""
    commands = {}
    for program, parser in (("cxr-demo", build_app_parser()), ("cxr-train", build_train_parser())):
        (subparsers,) = [a for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
        for entry in subparsers._choices_actions:
            commands[f"{program} {entry.dest}"] = subparsers.choices[entry.dest], entry.help
    return commands


def render_reference():
    lines = [_INTRODUCTION]
    for name, (parser, summary) in get_command_parsers().items():
        summary = " ".join(summary.split()).rstrip(".")
        lines += [f"## {name}\n", f"{summary[0].upper()}{summary[1:]}.\n"]
        lines += ["| Argument | Description |", "|---|---|"]
        for action in parser._actions:
            if action.dest != "help":
                cells = (f"`{_format_usage(action)}`", (action.help or "") % vars(action))
                lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


def _format_usage(action):
    """Format like `--help`, whose own text depends on the Python version."""
    choices = action.choices and "{" + ",".join(map(str, action.choices)) + "}"
    value = action.metavar or choices or action.dest.upper()
    patterns = {0: "", "?": "[{}]", "*": "[{} ...]", "+": "{} ..."}
    value = " ".join(value) if isinstance(value, tuple) else value
    arguments = patterns.get(action.nargs, "{}").format(value)
    return f"{', '.join(action.option_strings)} {arguments}".strip()


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), "utf-8", newline="\n")
