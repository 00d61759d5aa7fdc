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
    return list(COMMANDS)


@router.post("/parse")
def parse_typed(_: Anyone, phrase: Phrase) -> Parsed | None:
    return parse(phrase.text)


@router.post("/hear")
def hear_wav(_: Annotated[Caller, may(GetStatus)], wav: Upload) -> Heard | None:
    """The sound is not kept."""
    return listen(wav)


@router.post("/speak", response_class=Response)
def speak_wav(_: Annotated[Caller, may(GetStatus)], phrase: Phrase) -> Response:
    return Response(speak(phrase.text), media_type="audio/wav")
