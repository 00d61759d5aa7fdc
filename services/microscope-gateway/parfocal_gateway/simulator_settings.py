"""The `[simulator]` table of a microscope's file: the slide, and the instrument's faults."""

from pathlib import Path

from pydantic import Field

from parfocal.contracts.base import Model, PixelSize, Point


class SimulatorSettings(Model):
    slide: Path
    pixel_size_um: PixelSize | None = None  # of the slide file; by default its own, else 0.5
    frame_size: tuple[int, int] = (1024, 768)
    sensor_pixel_um: float = Field(10, gt=0)  # over the magnification, a pixel's size on the slide
    camera_angle_deg: float = 7
    flipped: bool = False
    backlash_um: Point = (3, 2)
    tilt_um_per_mm: Point = (1.5, -1)
    focus_um: float = 1000  # where the middle of the slide is sharp
    objective_offset_um: float = Field(12, ge=0)  # the most that one lies off the axis
    vignette: float = Field(0.24, ge=0, lt=1)
    noise: float = Field(2, ge=0)  # grey levels
    stale_frames: int = Field(2, ge=0, le=16)
    speed_um_per_s: float = Field(100_000, gt=0)
    seed: int = Field(0, ge=0)
