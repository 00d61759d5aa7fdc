"""microscope-gateway: the one process that moves a microscope and reads its camera."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from parfocal.bus.port import AlreadyRunning
from parfocal.contracts.microscope import ByHand, Truth, gateway_address, stop_address
from parfocal.errors import BadInput, Unavailable, file_errors
from parfocal.images.volume import Files
from parfocal.runtime.service import Context, Service
from parfocal.settings import Settings
from parfocal_gateway.description import Description, read_description
from parfocal_gateway.gateway import Gateway
from parfocal_gateway.microscope import Microscope


def start(context: Context) -> Service:
    """Open the gateway on the process's own settings and volume."""
    return open_gateway(context.settings, context.volume)


def open_gateway(settings: Settings, files: Files) -> Service:
    """Lock the microscope, open its real or simulated hardware, and give its service."""
    name = settings.microscope_name()
    with ExitStack() as held:
        folder = _lock(settings, held)
        description = describe(settings)
        if description.simulator:
            from parfocal_gateway.simulator.assembly import simulated_hardware
            from parfocal_gateway.simulator.world import World

            world = World(description, description.simulator, folder / "simulator.json")
            hardware, by_hand = simulated_hardware(description, world), world.by_hand
        else:
            from parfocal_gateway.drivers import open_hardware

            hardware, by_hand = open_hardware(description), _refuse
        held.callback(hardware.close)
        scope = Microscope(description, hardware, folder / "memory.json")
        gateway = Gateway(scope, folder, files)
        held.callback(gateway.close)
        return Service(
            requests=gateway.handlers() | {ByHand: by_hand},
            own_addresses=(gateway_address(name), stop_address(name)),
            linger=gateway.linger,
            close=held.pop_all().close,
        )


def check(settings: Settings, say: Callable[[str], None], move: bool) -> bool:
    """Run `parfocal scope check` under the gateway's lock, so never beside a running one."""
    from parfocal_gateway.drivers.check import check as check_hardware

    if (description := describe(settings)).simulator:
        raise BadInput("this microscope is simulated; there is no hardware to check")
    with ExitStack() as held:
        _lock(settings, held)
        return check_hardware(description, say, move=move)


def describe(settings: Settings) -> Description:
    """Read the microscope's file that the settings name, or else describe a simulated one."""
    if settings.microscope_file:
        description = read_description(settings.microscope_file)
        simulated = {part.driver == "simulator" for part in description.parts().values()}
        if simulated != {description.simulator is not None}:
            raise BadInput(
                f'{settings.microscope_file}: [simulator] needs driver = "simulator" in all parts'
            )
        return description
    if settings.simulated_slide:
        from parfocal_gateway.simulator.assembly import describe_simulator

        return describe_simulator(settings.microscope_name(), settings.simulated_slide)
    raise BadInput(
        "no microscope is set up; name its TOML file in PARFOCAL_MICROSCOPE_FILE, "
        "or a slide to simulate one with in PARFOCAL_SIMULATED_SLIDE"
    )


def _lock(settings: Settings, held: ExitStack) -> Path:
    """Take the microscope's lock, and give its own folder."""
    folder = settings.home / "microscopes" / gateway_address(settings.microscope_name())
    with file_errors(folder, Unavailable):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(FileLock(folder / "lock", blocking=False, thread_local=False))
    except Timeout:
        raise AlreadyRunning(folder.name) from None
    return folder


def _refuse(action: ByHand) -> Truth:
    raise BadInput("this microscope is not simulated")
