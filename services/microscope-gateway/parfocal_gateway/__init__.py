"""microscope-gateway: the one process that moves a microscope and reads its camera."""

from contextlib import ExitStack

from filelock import FileLock, Timeout

from parfocal.bus.port import already_running
from parfocal.bus.service import Context, Service
from parfocal.contracts.microscope import (
    Capture,
    Frame,
    MoveStage,
    ReadStage,
    StagePosition,
    gateway_address,
)
from parfocal.errors import BadInput
from parfocal.images.slide import open_slide
from parfocal_gateway.devices import Camera, Stage
from parfocal_gateway.simulator import SimulatedCamera, SimulatedStage


def start(context: Context) -> Service:
    settings = context.settings
    if settings.simulated_slide is None:
        raise BadInput("no microscope is set up; name a slide file in PARFOCAL_SIMULATED_SLIDE")
    address = gateway_address(settings.microscope)
    with ExitStack() as held:
        try:
            held.enter_context(
                FileLock(settings.home / f"{address}.lock", blocking=False, thread_local=False)
            )
        except Timeout:
            raise already_running(address) from None
        slide = held.enter_context(open_slide(settings.simulated_slide))
        stage = SimulatedStage(slide, settings.home / f"{address}.json")
        camera = SimulatedCamera(slide, stage)
        return Service(
            queries={
                MoveStage: lambda command: move(stage, command),
                ReadStage: lambda _: stage.position(),
                Capture: lambda _: capture(stage, camera),
            },
            own_address=address,
            close=held.pop_all().close,
        )


def move(stage: Stage, command: MoveStage) -> StagePosition:
    low, high = stage.limits
    if not (low.x_um <= command.x_um <= high.x_um and low.y_um <= command.y_um <= high.y_um):
        raise BadInput(
            f"({command.x_um:g}, {command.y_um:g}) µm is outside the stage's travel, "
            f"({low.x_um:g}, {low.y_um:g}) to ({high.x_um:g}, {high.y_um:g})"
        )
    stage.move_to(StagePosition(x_um=command.x_um, y_um=command.y_um))
    return stage.position()


def capture(stage: Stage, camera: Camera) -> Frame:
    return Frame(image=camera.grab(), position=stage.position(), pixel_size_um=camera.pixel_size_um)
