"""The one command table, by voice and by typing."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from parfocal.contracts.microscope import GetStatus
from parfocal.voice.commands import COMMANDS, Command, Parsed, parse
from parfocal.voice.hearing import Heard, listen
from parfocal.voice.speech import speak
from parfocal_workstation.access import Anyone, Caller, may
from parfocal_workstation.forms import Form
from parfocal_workstation.routes.cells import Upload

router = APIRouter(prefix="/api/voice")


class Phrase(Form):
    text: str = Field(max_length=300)


@router.get("/commands")
def commands(_: Anyone) -> list[Command]:
    """List the commands that can be spoken or typed."""
    return list(COMMANDS)


@router.post("/parse")
def parse_typed(_: Anyone, phrase: Phrase) -> Parsed | None:
    """Get the command that a typed phrase is, or null if it is none."""
    return parse(phrase.text)


@router.post("/hear")
def hear_wav(_: Annotated[Caller, may(GetStatus)], wav: Upload) -> Heard | None:
    """Recognise the command in a WAV recording, if there is one. The sound is not kept."""
    return listen(wav)


@router.post("/speak", response_class=Response)
def speak_wav(_: Annotated[Caller, may(GetStatus)], phrase: Phrase) -> Response:
    """Get a phrase spoken aloud, as WAV."""
    return Response(speak(phrase.text), media_type="audio/wav")
