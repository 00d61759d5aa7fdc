"""Keeping slides, and finding camera fields on them."""

from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from parfocal.client.link import Image, Link, PathName, as_path, pixels
from parfocal.contracts.base import Point
from parfocal.contracts.cases import GetCase
from parfocal.contracts.jobs import Progress
from parfocal.contracts.slides import (
    AddSlide,
    Detector,
    Fix,
    GetSlide,
    GetSlideById,
    ListSlides,
    Locate,
    ReindexSlide,
    RemoveSlide,
    RenameSlide,
    Slide,
    Survey,
    View,
    ViewSlide,
)
from parfocal.errors import BadInput, Unavailable
from parfocal.files import printable


class SlideCalls(Link):
    def add_slide(
        self,
        file: PathName,
        name: str | None = None,
        *,
        pixel_size_um: float | None = None,
        case: str | None = None,
        replace: bool = False,
    ) -> Slide:
        """Keep a copy of the file and map it. Returns when fields can be found on it.

        `replace` lets the name pass from another slide, which is removed; not if that has marks.
        """
        path = as_path(file)
        command = AddSlide(
            slide=printable(path.stem) if name is None else name,
            file="0" * 64,  # until it is copied, which a bad argument should not wait for
            pixel_size_um=pixel_size_um,
            case=case,
            replace=replace,
        )
        if case is not None:
            with suppress(Unavailable):  # with its service away, the job looks for itself
                self._ask(GetCase(accession=case))
        try:
            return self._run(command.model_copy(update={"file": self._store_slide(path)}))
        except BadInput as error:
            raise type(error)(str(error).replace(AddSlide.THE_FILE, str(path))) from None

    def slide(self, name: str) -> Slide:
        """Read the record of the slide with this name."""
        return self._ask(GetSlide(slide=name))

    def slide_with_id(self, slide_id: str) -> Slide:
        """Read a slide's record by its id, which renaming does not change."""
        return self._ask(GetSlideById(slide_id=slide_id))

    def set_slide_case(self, name: str, accession: str, *, replace: bool = False) -> Slide:
        """Put a slide in a case. Moving it from another case needs `replace`."""
        command = AddSlide(slide=name, file=self.slide(name).file, case=accession, replace=replace)
        return self._run(command)

    def slides(self) -> list[Slide]:
        """List the slides."""
        return self._ask(ListSlides())

    def rename_slide(self, name: str, new_name: str) -> Slide:
        """Give a slide another name."""
        return self._run(RenameSlide(slide=name, name=new_name))

    def remove_slide(self, name: str, *, with_marks: bool = False) -> Slide:
        """Remove a slide. One that has marks needs `with_marks`, and they go too."""
        return self._run(RemoveSlide(slide=name, with_marks=with_marks))

    def reindex_slide(self, name: str, *, detector: Detector = "blobs") -> Slide:
        """Map it again from the stored file. Its marks stay."""
        return self._run(ReindexSlide(slide=name, detector=detector))

    def locate(
        self,
        image: Image,
        slide: str | None = None,
        *,
        pixel_size_um: float | None = None,
        near: Point | None = None,
    ) -> Fix | None:
        """Find where a field lies; None if nowhere, or in several places equally (see `survey`).

        The field's pixel size and its last position on `slide` are hints: they only save time.
        """
        return self.survey(image, slide, pixel_size_um=pixel_size_um, near=near).fix

    def survey(
        self,
        image: Image,
        slide: str | None = None,
        *,
        pixel_size_um: float | None = None,
        near: Point | None = None,
    ) -> Survey:
        """Do as `locate`, but where several places fit equally, list them."""
        import cv2

        grey = cv2.cvtColor(View(image=pixels(image)).image, cv2.COLOR_RGB2GRAY)
        query = Locate(image=grey, slide=slide, pixel_size_um=pixel_size_um, near=near)
        return self._ask(query)

    def locate_on_section(self, image: Image, slide: str) -> Fix | None:
        """Find a field's place on a neighbouring section, by its glands and not its nuclei.

        The first call for a slide maps its glands.
        """
        return self.survey_section(image, slide).fix

    def survey_section(self, image: Image, slide: str) -> Survey:
        """Do as `locate_on_section`, but where several places fit equally, list them."""
        query = Locate(image=pixels(image), slide=slide, detector="glands")
        if "glands" not in self.slide(slide).maps:
            self.reindex_slide(slide, detector="glands")
        return self._ask(query)

    def view(self, slide: str, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Render a (width, height) picture whose (x, y) is the slide's `matrix @ (x, y, 1)`."""
        query = ViewSlide(slide=slide, matrix=matrix, width=size[0], height=size[1])
        return self._ask(query).image

    def picture_of_fix(self, image: Image, fix: Fix) -> np.ndarray:
        """Draw the field's outline on the slide's overview, and the field beside its match."""
        from parfocal.pictures.slides import draw_fix

        return draw_fix(pixels(image), fix, self.slide(fix.slide), partial(self.view, fix.slide))

    def _store_slide(self, path: Path) -> str:
        from parfocal.images.companions import companions
        from parfocal.images.slide import open_slide

        with closing(open_slide(path)):  # so that nothing unreadable is stored
            self._progress(Progress(title="copy the slide", done=0, total=1))
        if others := companions(path):
            return f"{self._node.volume.put_folder({path.name: path, **others})}/{path.name}"
        return self._node.volume.put_file(path)
