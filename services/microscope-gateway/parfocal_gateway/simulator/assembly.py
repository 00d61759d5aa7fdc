"""Putting a simulated microscope together."""

from pathlib import Path

from parfocal.images.slide import open_slide
from parfocal_gateway.description import Description
from parfocal_gateway.hardware import Hardware
from parfocal_gateway.simulator import parts
from parfocal_gateway.simulator.world import NOMINAL_PIXEL_SIZE_UM, World

# Magnification, numerical aperture, and the working distance in micrometres.
OBJECTIVES = ((4, 0.1, 900), (10, 0.25, 700), (20, 0.4, 500), (40, 0.65, 300), (100, 1.25, 120))
FOCUS_UM = 1000
SLACK_UM = 2500  # of travel, for a slide that is put back shifted and turned


def simulated_hardware(description: Description, world: World) -> Hardware:
    """Simulate each part that the description has."""
    return Hardware(
        camera=parts.SimulatedCamera(world),
        stage=parts.SimulatedStage(world) if description.stage else None,
        focus=parts.SimulatedFocus(world) if description.focus else None,
        lamp=parts.SimulatedLamp(world) if description.lamp else None,
        nosepiece=parts.SimulatedNosepiece(world) if description.nosepiece else None,
        close=world.close,
    )


def describe_simulator(name: str, path: Path) -> Description:
    """Describe a fully motorised microscope with room for this slide at any angle."""
    with open_slide(path) as slide:
        um_per_px = slide.pixel_size_um or NOMINAL_PIXEL_SIZE_UM
        middle = complex(slide.width, slide.height) * um_per_px / 2
    reach = abs(middle) + SLACK_UM
    x_um, y_um = ((round(at - reach), round(at + reach)) for at in (middle.real, middle.imag))
    part = {"driver": "simulator"}
    return Description(
        name=name,
        simulator={"slide": path, "focus_um": FOCUS_UM},
        camera=part,
        lamp=part,
        nosepiece=part,
        stage=part | {"x_um": x_um, "y_um": y_um, "settle_ms": 0},
        focus=part | {"withdrawn_um": 0},
        objectives=[
            {
                "name": f"{magnification}x",
                "magnification": magnification,
                "position": position,
                "oil": aperture > 1,
                "numerical_aperture": aperture,
                "focus_um": FOCUS_UM,
                "focus_limit_um": FOCUS_UM + distance_um,
            }
            for position, (magnification, aperture, distance_um) in enumerate(OBJECTIVES, 1)
        ],
    )
