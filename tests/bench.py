"""A small simulated microscope."""

import pytest

DRIVER = 'driver = "simulator"'
PARTS = {
    "stage": "x_um = [-1500, 3000]\ny_um = [-1500, 2500]\nsettle_ms = 0",
    "focus": "withdrawn_um = 0",
    "lamp": "",
    "nosepiece": "",
    "camera": "",
}
LENSES = (("10x", 10, 1700), ("20x", 20, 1500), ("40x", 40, 1300), ("100x", 100, 1100))


@pytest.fixture
def microscope_file(tmp_path, smear_file):
    """Writes a small simulated microscope's file; keywords go to its [simulator] table."""

    def write(by_hand=(), slide=smear_file, **simulator):
        lines = ['name = "bench"', "[simulator]", f'slide = "{slide}"', "frame_size = [640, 480]"]
        lines += [f"{key} = {str(value).lower()}" for key, value in simulator.items()]
        lines += [
            f"[{part}]\n{DRIVER}\n{keys}" for part, keys in PARTS.items() if part not in by_hand
        ]
        for position, (name, magnification, limit_um) in enumerate(LENSES, 1):
            lines += [
                f'[[objectives]]\nname = "{name}"\nmagnification = {magnification}',
                f"position = {position}\noil = {str(name == '100x').lower()}",
                f"focus_um = 1000\nfocus_limit_um = {limit_um}",
            ]
        (path := tmp_path / "bench.toml").write_text("\n".join(lines))
        return path

    return write
