import pytest

from parfocal.voice.confusables import confusables, normalise_transcript


@pytest.mark.parametrize(
    ("text", "confusable"),
    [
        ("move left", "moved left"),
        ("next mark", "next marker"),
        ("update the system", "they update the system"),
        ("set focus seventy", "set focus seventeen"),
        ("set focus 17", "set focus 70"),
    ],
)
def test_near_talk_is_confusable_and_the_command_is_not(text, confusable):
    assert confusable in confusables(text)
    assert text not in confusables(text)


def test_a_transcript_is_spelt_as_commands_are():
    assert normalise_transcript(" don't set light, 45.") == "don't set light forty five"
