"""A microscope, as its TOML file describes it."""

from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, PositiveInt, model_validator

from parfocal.contracts.base import Model, Name, PixelSize, folded
from parfocal.contracts.microscope import find_lens
from parfocal.errors import BadInput
from parfocal.files import read_toml
from parfocal_gateway.simulator_settings import SimulatorSettings


class Keys(NamedTuple):
    """The keys that a driver needs, and those that it may be given."""

    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()

    def needing(self, *keys: str) -> Keys:
        return Keys(self.required + keys, self.optional)

    def taking(self, *keys: str) -> Keys:
        return Keys(self.required, self.optional + keys)


PORT_SETTINGS = ("baud", "stop_bits", "timeout_s")
SERIAL = Keys(("port",), PORT_SETTINGS)
MICRO_MANAGER = Keys(("configuration", "device"))
PATH_KEYS = {"folder", "configuration"}


class Table(Model):
    """A table of the file, which answers a misspelt key with the choices."""

    title: ClassVar[str]

    @classmethod
    def _keys(cls, given: dict[str, Any]) -> list[str]:
        return list(cls.model_fields)

    @model_validator(mode="before")
    @classmethod
    def _has_only_known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            if isinstance(driver := given.get("driver"), str):
                given = given | {"driver": folded(driver)}
            known = cls._keys(given)
            for key in given:
                if key not in known:
                    raise BadInput(f"{cls.title} has no key {key!r}; choose {', '.join(known)}")
                if isinstance(given[key], bool) and cls.model_fields[key].annotation is not bool:
                    raise BadInput(f"in {cls.title}, {key} cannot be true or false")
        return given


class Part(Table):
    drivers: ClassVar[dict[str, Keys]]

    driver: str
    port: str = ""
    baud: int | None = Field(None, gt=0)  # None: the controller's usual setting
    stop_bits: Literal[1, 2] | None = None
    timeout_s: float = Field(1, gt=0, le=600)  # for a reply
    configuration: Path = Path()  # Micro-Manager's
    device: str = ""  # a label in that configuration

    @classmethod
    def _keys(cls, given: dict[str, Any]) -> list[str]:
        """List the keys of every such part, and those of the chosen driver."""
        drivers, driver = cls.drivers | {"simulator": Keys()}, given.get("driver")
        if not isinstance(driver, str) or driver not in drivers:
            fault = "needs a driver" if driver is None else f"has no driver {driver!r}"
            raise BadInput(f"{cls.title} {fault}; choose {', '.join(drivers)}")
        of_drivers = set(Part.model_fields) - {"driver"}
        of_drivers.update(*(keys.required + keys.optional for keys in drivers.values()))
        common = [key for key in cls.model_fields if key not in of_drivers]
        return [*common, *drivers[driver].required, *drivers[driver].optional]

    @model_validator(mode="after")
    def _has_what_its_driver_needs(self) -> Self:
        for key in self.drivers.get(self.driver, Keys()).required:
            if key not in self.model_fields_set or getattr(self, key) == "":
                raise BadInput(f"{self.title} needs {key} for the driver {self.driver}")
        return self

    def relative_to(self, folder: Path) -> Self:
        given = PATH_KEYS & self.model_fields_set
        paths = {key: _beside(folder, getattr(self, key)) for key in given}
        return self.model_copy(update=paths)


class MovingPart(Part):
    move_timeout_s: float = Field(60, gt=0, le=600)


class StagePart(MovingPart):
    title = "[stage]"
    drivers: ClassVar = {
        **dict.fromkeys(("mcl-2", "mcl-3"), SERIAL.needing("um_per_unit")),
        **dict.fromkeys(("tango", "lstep", "proscan"), SERIAL),
        "micro-manager": MICRO_MANAGER,
    }

    um_per_unit: float = Field(1, gt=0)
    x_um: tuple[float, float]  # the travel that is safe
    y_um: tuple[float, float]
    tolerance_um: float = Field(2, gt=0)  # between a target and the position read back
    settle_ms: float = Field(50, ge=0, le=5000)


class FocusPart(MovingPart):
    title = "[focus]"
    drivers: ClassVar = {
        **dict.fromkeys(("tango", "lstep", "proscan"), SERIAL.taking("reversed")),
        "olympus": SERIAL,
        "micro-manager": MICRO_MANAGER.taking("reversed"),
    }

    reversed: bool = False  # the controller counts down towards the slide
    withdrawn_um: float  # where the nosepiece can turn; also the least position allowed
    tolerance_um: float = Field(0.5, gt=0)


class LampPart(Part):
    title = "[lamp]"
    drivers: ClassVar = {"olympus": SERIAL, "micro-manager": MICRO_MANAGER.needing("property")}

    property: str = ""  # the device's brightness


class NosepiecePart(MovingPart):
    title = "[nosepiece]"
    drivers: ClassVar = {"olympus": SERIAL, "micro-manager": MICRO_MANAGER}


class CameraPart(Part):
    title = "[camera]"
    drivers: ClassVar = {
        "opencv": Keys(optional=("index", "size_px", "queued_frames", "timeout_s")),
        "folder": Keys(("folder",), ("delay_s", "timeout_s")),
        "micro-manager": MICRO_MANAGER,
    }

    index: int = Field(0, ge=0, le=99)  # OpenCV takes the hundreds for the name of a backend
    size_px: tuple[PositiveInt, PositiveInt] | None = None
    queued_frames: int = Field(4, ge=0, le=100)
    folder: Path = Path()
    delay_s: float = Field(1, ge=0, le=60)  # from the start of an exposure to its finished file
    timeout_s: float = Field(10, gt=0, le=600)  # for a frame


class Objective(Table):
    title = "[[objectives]]"

    name: Name
    magnification: float = Field(gt=0)
    position: int | None = Field(None, ge=1)  # in a motorised nosepiece
    oil: bool = False
    numerical_aperture: float | None = Field(None, gt=0, lt=2)
    focus_um: float | None = None  # where a slide is about in focus
    focus_limit_um: float | None = None  # the nearest that it may come to the slide
    pixel_size_um: PixelSize | None = None  # until it is calibrated

    @property
    def aperture(self) -> float:
        """Give the numerical aperture; if it is not stated, that of an ordinary achromat."""
        return self.numerical_aperture or min(0.1 * (self.magnification / 4) ** 0.8, 1.3)

    @property
    def depth_of_field_um(self) -> float:
        return 0.55 * (1.5 if self.oil else 1) / self.aperture**2


class Description(Table):
    """A part that is left out is worked by hand."""

    title = "a microscope"

    name: Name
    camera: CameraPart
    stage: StagePart | None = None
    focus: FocusPart | None = None
    lamp: LampPart | None = None
    nosepiece: NosepiecePart | None = None
    objectives: list[Objective] = Field(min_length=1)
    simulator: SimulatorSettings | None = None  # with it, every part is simulated

    def lens(self, name: str | None) -> Objective:
        return find_lens(self.objectives, name)

    def parts(self) -> dict[str, Part]:
        return {name: part for name, part in self if isinstance(part, Part)}

    @model_validator(mode="after")
    def _shares_ports_consistently(self) -> Self:
        first_on: dict[str, Part] = {}
        for part in self.parts().values():
            first = first_on.setdefault(part.port, part)
            for key in ("driver", *PORT_SETTINGS) if part.port else ():
                if getattr(part, key) != getattr(first, key):
                    raise ValueError(
                        f"{first.title} and {part.title} share {part.port}, and need the same {key}"
                    )
        return self

    @model_validator(mode="after")
    def _is_safe_to_drive(self) -> Self:
        if len({folded(lens.name) for lens in self.objectives}) < len(self.objectives):
            raise ValueError("two objectives have the same name")
        if self.stage and any(low >= high for low, high in (self.stage.x_um, self.stage.y_um)):
            raise ValueError("the stage's x_um and y_um are each [least, greatest]")
        positions = {lens.position for lens in self.objectives} - {None}
        if self.nosepiece and len(positions) < len(self.objectives):
            raise ValueError("with a nosepiece, each objective needs a position of its own")
        for lens in self.objectives if self.focus else ():
            if lens.focus_um is None or lens.focus_limit_um is None:
                raise ValueError(f"objective {lens.name!r} needs focus_um and focus_limit_um")
            if self.focus and not self.focus.withdrawn_um <= lens.focus_um <= lens.focus_limit_um:
                raise ValueError(
                    f"objective {lens.name!r} needs withdrawn_um <= focus_um <= focus_limit_um"
                )
        return self


def read_description(path: Path) -> Description:
    """Read and check a microscope's file. Its paths are taken from the file's own folder."""
    tables = read_toml(path)
    folder = path.absolute().parent
    try:
        description = Description(**tables)
        parts = {name: part.relative_to(folder) for name, part in description.parts().items()}
        if simulator := description.simulator:
            simulator = simulator.model_copy(update={"slide": _beside(folder, simulator.slide)})
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return description.model_copy(update={**parts, "simulator": simulator})


def _beside(folder: Path, path: Path) -> Path:
    if any(letter < " " for letter in str(path)):  # "C:\temp" holds a tab
        raise BadInput(f"{str(path)!r} is not a path; put one with backslashes in 'single quotes'")
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise BadInput(f"{path} names the home of an unknown user") from None
