import shlex

import pytest
import typer

from ropeproof.verify.cli.help import EXAMPLES
from ropeproof.verify.cli.main import app

ROOT = typer.main.get_command(app)


def subcommands(group, path=()):
    for name, command in getattr(group, "commands", {}).items():
        yield " ".join([*path, name]), command
        yield from subcommands(command, (*path, name))


COMMANDS = dict(subcommands(ROOT))


def parse(example):
    program, *words = shlex.split(example)
    assert program == "ropeproof"
    command = ROOT
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    return command.make_context(command.name, words).params


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_whole_and_ends_with_examples_that_parse(cli, name):
    shown = cli(*name.split(), "--help").out
    assert "...\n" not in shown.partition("\n")[2]
    examples = shown.partition("\nExamples:\n")[2].splitlines()
    assert examples and all(map(parse, examples))
    assert examples[-1].startswith(f"  ropeproof {name}")


def test_the_overviews_examples_parse():
    assert all(map(parse, EXAMPLES))


def test_a_stale_example_is_noticed():
    with pytest.raises(typer.TyperException, match="--angle"):
        parse("ropeproof run index a --angle 1")


def test_help_explains_only_the_terms_that_it_uses(cli):
    terms = cli("certify", "--help").out.partition("Terms:")[2]
    assert "One look-up" in terms and "Rotary" not in terms
