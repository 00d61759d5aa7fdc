import json

from typer.testing import CliRunner

from parfocal.cli import app
from parfocal.voice.commands import COMMANDS


def voice(*arguments):
    result = CliRunner().invoke(app, ["voice", *map(str, arguments)])
    return result.exit_code, result.stdout.splitlines()


def test_hear_prints_a_line_for_each_file_and_the_worst_status(say, tmp_path):
    command, talk = say("open image forty four"), say("good morning")
    assert voice("hear", command) == (0, [f"{command}: open image 44"])
    assert voice("hear", talk) == (1, [f"{talk}: no command"])

    status, lines = voice("hear", "--json", tmp_path / "absent.wav", command, talk)
    absent, *rest = map(json.loads, lines)
    assert status == 2
    assert "absent.wav" in absent["error"]
    assert rest == [
        {"file": str(command), "command": "open image 44"},
        {"file": str(talk), "command": None},
    ]


def test_commands_lists_the_table():
    table = "\n".join(voice("commands")[1])
    assert "0 to 100" in table
    assert "2, 4, 8" in table
    listed = [json.loads(line)["id"] for line in voice("commands", "--json")[1]]
    assert listed == [command.id for command in COMMANDS]
