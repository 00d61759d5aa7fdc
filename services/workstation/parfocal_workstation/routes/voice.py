"""The one command table, by voice and by typing."""

from fastapi import APIRouter, Response
from pydantic import Field

from parfocal.voice.commands import COMMANDS, Command, Parsed, parse
from parfocal.voice.hearing import Heard, listen
from parfocal.voice.speech import speak
from parfocal_workstation.access import Anyone, Staff
from parfocal_workstation.forms import Form
from parfocal_workstation.routes.cells import Upload

router = APIRouter(prefix="/api/voice")


class Phrase(Form):
    text: str = Field(max_length=300)


@router.get("/commands")
def commands(_: Anyone) -> list[Command]:
    return list(COMMANDS)


@router.post("/parse")
def parse_typed(_: Anyone, phrase: Phrase) -> Parsed | None:
    return parse(phrase.text)


@router.post("/hear")
def hear_wav(_: Staff, wav: Upload) -> Heard | None:
    """The sound is not kept."""
    return listen(wav)


@router.post("/speak", response_class=Response)
def speak_wav(_: Staff, phrase: Phrase) -> Response:
    return Response(speak(phrase.text), media_type="audio/wav")
