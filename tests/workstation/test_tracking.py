"""Which scan the live view shows, of a glass that has several."""

from contextlib import closing

import pytest

from parfocal.contracts.microscope import Frame, Position
from parfocal_workstation.tracking import Tracker
from tests.servers import until
from tests.specimens import write_slide


@pytest.mark.parametrize(("marked", "other"), [("first", "second"), ("second", "first")])
def test_the_scan_with_marks_is_shown_until_another_is_chosen(
    laptop, smear_image, tmp_path, marked, other
):
    for name, top in (("first", 0), ("second", 100)):
        laptop.add_slide(write_slide(tmp_path / f"{name}.tiff", smear_image[top:1000, :1000]))
    laptop.add_mark(marked, point=(500, 500))
    frame = Frame(image=smear_image[300:780, 200:840], position=Position(), pixel_size_um=None)

    with closing(Tracker(laptop)) as tracker:

        def shown():
            tracker.offer(frame)
            return tracker.whereabouts.slide and tracker.whereabouts.slide.name

        assert until(shown) == marked
        tracker.choose(laptop.slide(other))
        until(lambda: shown() == other)
