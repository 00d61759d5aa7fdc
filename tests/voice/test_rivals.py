import pytest

from parfocal.voice.rivals import as_said, rivals


@pytest.mark.parametrize(
    ("text", "rival"),
    [
        ("move left", "moved left"),
        ("next mark", "next marker"),
        ("update the system", "they update the system"),
        ("set focus seventy", "set focus seventeen"),
        ("set focus 17", "set focus 70"),
    ],
)
def test_near_talk_is_a_rival_and_the_command_is_not(text, rival):
    assert rival in rivals(text)
    assert text not in rivals(text)


def test_a_transcript_is_spelt_as_commands_are():
    assert as_said(" don't set light, 45.") == "don't set light forty five"
