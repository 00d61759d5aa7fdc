import pytest

from parfocal.voice.commands import COMMANDS, Parsed, parse, wordings


@pytest.mark.parametrize(
    "text", ["set light 45", "  Set  LIGHT\t45 ", "set light forty five", "set light Forty-Five"]
)
def test_case_spacing_and_number_words_do_not_matter(text):
    assert parse(text) == Parsed("set_light", 45, "set light 45")


@pytest.mark.parametrize(
    ("text", "number"),
    [("set light zero", 0), ("set light 00", 0), ("open image 07", 7), ("show8retrievals", 8)],
)
def test_numbers(text, number):
    assert parse(text).number == number


@pytest.mark.parametrize(
    "text",
    [
        *("", "move", "don't move left", "move left yet", "stop 1", "set light", "set light {n}"),
        *("set light 101", "set light -5", "set light 4.5", "set light 4 5", "set light ²"),
        *("set focus one hundred", "change 0", "change seven", "show 3 retrievals"),
    ],
)
def test_only_a_whole_command_with_an_allowed_number_parses(text):
    assert parse(text) is None


def test_every_command_parses_in_words_and_in_digits():
    for command in COMMANDS:
        for said, meaning in wordings(command):
            assert parse(said) == parse(meaning.phrase) == meaning
            assert meaning.id == command.id


def test_ids_and_keys_are_distinct_and_only_commands_without_a_number_have_keys():
    keys = [command.key for command in COMMANDS if command.key]
    assert len(set(keys)) == len(keys)
    assert len({command.id for command in COMMANDS}) == len(COMMANDS)
    for command in COMMANDS:
        assert bool(command.numbers) == ("{n}" in command.phrase) == (command.key is None)
