from tests.support.cli_reference import REFERENCE_PATH, get_command_parsers, render_reference


def test_reference_matches_the_parsers():
    assert REFERENCE_PATH.read_text("utf-8") == render_reference(), "Run `make docs`."


def test_every_argument_has_help_text():
    undocumented = [
        (name, action.dest)
        for name, (parser, _) in get_command_parsers().items()
        for action in parser._actions
        if not action.help
    ]
    assert undocumented == []
