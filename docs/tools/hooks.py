"""MkDocs hooks that make the pages which are written elsewhere: the README, the changelog and the two references."""

import re
from pathlib import Path

import typer
from mkdocs.structure.files import File

import dunnock
from dunnock.cli.app import make_app

ROOT = Path(__file__).resolve().parents[2]
ROOT_PAGES = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}
# The other members serve the package.
MODEL_MEMBERS = ["analyze", "identify", "predict", "embed", "limited", "save", "hear", "hearing"]


def on_files(files, config):
    for page, source in ROOT_PAGES.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown, **_):
    for mark, reference in {"<!-- commands -->": command_reference, "<!-- functions -->": python_reference}.items():
        if mark in markdown:
            markdown = markdown.replace(mark, reference())
    return markdown


def python_reference():
    """Everything that `import dunnock` offers, functions first, for mkdocstrings to fill in."""
    options = {"Model": f"\n    options:\n      members: {MODEL_MEMBERS}\n      merge_init_into_class: false"}
    return "\n\n".join(f"::: dunnock.{name}{options.get(name, '')}" for name in sorted(dir(dunnock), key=str.swapcase))


def command_reference():
    commands = sorted(typer.main.get_command(make_app()).commands.items())
    return "\n\n".join(command_section(name, command) for name, command in commands)


def command_section(name, command):
    # In Click's help, \b starts a paragraph that is not wrapped. Here that is always the examples.
    description, _, examples = command.help.partition("\b")
    examples = re.sub(r"(?m)^(Examples?:\n| +)", "", examples.strip())
    context = typer.Context(command)
    required = [spelling(each, context) for each in command.params if each.required or is_argument(each)]
    usage = " ".join(["dunnock", name, *required, "[OPTIONS]"]).replace("-o, --output", "-o")
    options = [f"`{spelling(each, context)}`\n:   {meaning(each)}" for each in command.params]
    return "\n\n".join([f"## {name}", description, f"```sh\n{examples}\n```", f"**Usage:** `{usage}`", *options])


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def spelling(parameter, context):
    """As --help has it."""
    return parameter.metavar if is_argument(parameter) else parameter.get_help_record(context)[0]


def meaning(parameter):
    text, default = parameter.help or "", parameter.default
    is_unsaid = not (default is None or isinstance(default, bool) or "Default" in text)
    return f"{text} Default: {getattr(default, 'value', default)}." if is_unsaid else text
