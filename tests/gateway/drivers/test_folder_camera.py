"""The watched folder. Its pauses are replaced by what the camera's software does in each."""

import os
import threading
from functools import partial

import numpy as np
import pytest

from parfocal.errors import Unavailable
from parfocal.images.picture import write_picture
from parfocal_gateway.description import CameraPart
from parfocal_gateway.drivers import folder_camera
from parfocal_gateway.hardware import Halted
from tests.gateway.drivers.rig import NEVER

TEXTURE = np.random.default_rng(0).integers(0, 9, (96, 128, 3), np.uint8)


class Software:
    """Saves pictures by a clock of its own, which is years behind ours."""

    def __init__(self, folder):
        self.folder, self._clock_s = folder, 0

    def save(self, name, grey, share=1):
        draft = self.folder.with_name(name.lstrip(".~").removesuffix(".part"))
        write_picture(draft, TEXTURE + grey - 4, overwrite=True)
        content, path = draft.read_bytes(), self.folder / name
        path.write_bytes(content[: int(len(content) * share)])
        self._clock_s += 1
        os.utime(path, (self._clock_s, self._clock_s))

    def saving(self, *arguments):
        return partial(self.save, *arguments)


@pytest.fixture
def software(tmp_path):
    (folder := tmp_path / "captures").mkdir()
    return Software(folder)


@pytest.fixture
def open_camera(software, opener):
    part = partial(CameraPart, driver="folder", folder=software.folder, delay_s=0)
    return lambda **keys: opener.camera(part(**keys))


@pytest.fixture
def grey_of(monkeypatch):
    """The grey of the frame that a call returns, while these things happen one after another."""

    def call(method, *events):
        to_come = iter(events)

        def polls(*_):
            yield from range(3)
            for event in to_come:
                event()
                yield from range(3)

        monkeypatch.setattr(folder_camera, "polls", polls)
        return round(method(NEVER).mean())

    return call


def test_a_grab_takes_only_a_picture_begun_after_it(software, open_camera, grey_of):
    software.save("old.png", 10)
    camera = open_camera()
    software.save("before.png", 20)
    assert grey_of(camera.grab, software.saving("after.png", 30)) == 30
    assert grey_of(camera.grab, software.saving("after.png", 40)) == 40  # one name, used again


@pytest.mark.parametrize("kind", ["png", "jpg", "tiff", "bmp"])
def test_a_half_written_file_is_waited_for(software, open_camera, grey_of, kind):
    stages = [software.saving(f"a.{kind}", 100, share) for share in (0, 0.1, 0.5, 0.9, 1)]
    assert grey_of(open_camera().grab, *stages) == 100


def test_files_begun_before_a_grab_are_passed_over(software, open_camera, grey_of):
    camera = open_camera()
    software.save("a.png", 10, 0.5)
    software.save("b.png", 20, 0.5)
    finishing = software.saving("a.png", 10), software.saving("b.png", 20)
    assert grey_of(camera.grab, *finishing, software.saving("c.png", 30)) == 30


def test_a_name_that_is_used_again_is_passed_over_only_once(software, open_camera, grey_of):
    camera = open_camera()
    software.save("live.png", 10, 0.5)
    saves = software.saving("live.png", 10), software.saving("live.png", 20)
    assert grey_of(camera.grab, *saves) == 20


def test_litter_is_ignored_and_nothing_is_changed(software, open_camera, grey_of):
    def litter():
        for name in (".hidden.png", "~lock.png", "draft.png.part"):
            software.save(name, 10)
        (folder / "Thumbs.db").write_text("x")
        (folder / "broken.png").write_text("not a picture")
        (folder / "folder.png").mkdir()
        (folder / "gone.png").symlink_to(folder / "nowhere")

    folder = software.folder
    assert grey_of(open_camera().grab, litter, software.saving("A.PNG", 50)) == 50
    assert len(list(folder.iterdir())) == 8


def test_the_live_view_takes_the_newest_picture_once(software, open_camera, grey_of):
    software.save("old.png", 10)
    camera = open_camera()
    with pytest.raises(Unavailable):
        grey_of(camera.latest)
    software.save("b.png", 20)
    software.save("a.png", 30)
    assert grey_of(camera.latest) == 30
    (software.folder / "a.png").rename(software.folder / "renamed.png")
    assert grey_of(camera.latest, software.saving("c.png", 40)) == 40


def test_no_frame_in_time_a_halt_and_a_lost_folder(software, open_camera):
    camera, halt = open_camera(timeout_s=0.1), threading.Event()
    with pytest.raises(Unavailable, match=r"no new picture came to .*captures in 0\.1 s"):
        camera.grab(halt)
    halt.set()
    with pytest.raises(Halted):
        camera.grab(halt)
    software.folder.rmdir()
    with pytest.raises(Unavailable, match="captures"):
        camera.latest(NEVER)


def test_a_picture_saved_within_the_delay_is_too_old(software, open_camera, grey_of, monkeypatch):
    camera = open_camera()
    monkeypatch.setattr(folder_camera, "pause", lambda *_: software.save("a.png", 10))
    assert grey_of(camera.grab, software.saving("b.png", 20)) == 20
