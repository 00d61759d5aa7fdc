import math

import cv2
import numpy as np
import pytest

import parfocal
from benchmarks import screening as composed
from parfocal import BadInput, Cancelled, Unknown
from parfocal.contracts.screening import Order, PlanLiveScreen, ScreenFrame
from parfocal.images.picture import read_picture
from parfocal.smears import route
from parfocal.smears.finding import find_cells
from parfocal.store.references import files_of_jobs
from parfocal.synthetic.smear import GLASS, PIXEL_SIZE_UM, draw_cell, draw_smear
from parfocal_workstation.images import Images
from tests.specimens import write_slide


@pytest.fixture(scope="module", autouse=True)
def mapped(ann, film_file):
    ann.add_slide(film_file, "film")


def assert_each_once(screen, truth, within_px, zoom=1):
    assert len(screen.cells) == len(truth)
    for true in truth:
        centres = [(np.multiply(cell.centre, zoom), cell) for cell in screen.cells]
        (cell,) = [cell for at, cell in centres if math.dist(at, true.centre) < within_px]
        assert cell.label in (true.label, None)


def seen(screen):
    return [(cell.centre, cell.picture, cell.suggestion, cell.group) for cell in screen.cells]


def test_every_cell_is_found_once_and_gets_what_a_search_suggests(ann, film):
    screen = ann.screen("film", "blood", count=None)
    assert_each_once(screen, film.cells, within_px=4)
    assert screen.differential.undecided <= len(film.cells) / 5
    assert screen.warnings == []
    cell = next(cell for cell in screen.cells if cell.label)
    result = ann.search(ann.file(cell.picture), "blood", pixel_size_um=PIXEL_SIZE_UM)
    assert result.suggestion == cell.label


def test_cells_on_the_edges_and_corners_of_fields_count_once(ann, tmp_path):
    side = 2 * route.CORE_PX
    image = draw_smear(side, side, seed=3).image
    middle, seam = route.CORE_PX, route.seam_px(PIXEL_SIZE_UM)
    offsets = (0, seam, -seam, 1, seam + 1, -seam - 1, 2 * seam)
    places = [(middle + offset, middle + 256 * (n - 3)) for n, offset in enumerate(offsets)]
    places[3] = (middle, middle)
    for x, y in places:
        image[y - 128 : y + 128, x - 160 : x + 160] = GLASS
        image[y - 96 : y + 96, x - 96 : x + 96] = draw_cell("neutrophil", y).image
    ann.add_slide(write_slide(tmp_path / "edges.tiff", image, PIXEL_SIZE_UM))
    cells = ann.screen("edges", "blood", count=None).cells
    assert [sum(math.dist(c.centre, place) < 60 for c in cells) for place in places] == [1] * 7


@pytest.fixture
def alone(home, monkeypatch):
    """A laboratory with one worker. `each_field` is called before every field that it screens."""
    monkeypatch.setattr("parfocal.runtime.node.CORES", 1)

    def connect(each_field):
        def find(*given, **options):
            each_field()
            return find_cells(*given, **options)

        monkeypatch.setattr("parfocal_retrieval.screening.find_cells", find)
        return parfocal.connect(home=home)

    return connect


def test_a_count_ends_with_the_field_that_fills_it_and_spares_the_rest(ann, alone):
    whole, looks = ann.screen("film", "blood", count=None), []
    with alone(lambda: looks.append(1)) as lab:
        short = lab.screen("film", "blood", count=3)
    assert short.differential.white_cells >= 3 and short.fields.counted == 1
    assert [one[:3] for one in seen(short)] == [one[:3] for one in seen(whole)][: len(short.cells)]
    assert len(looks) <= whole.fields.counted / 2


def test_a_cancelled_job_stops_and_leaves_no_screen_and_no_mark(ann, alone):
    before, cancels = (ann.screens(), ann.marks("film")), []
    with (
        alone(lambda: cancels.append(ann.cancel(ann.jobs()[0].id))) as lab,
        pytest.raises(Cancelled),
    ):
        lab.screen("film", "blood", mark_classes=["monocyte"])
    assert len(cancels) == 1 and (ann.screens(), ann.marks("film")) == before


def test_a_job_keeps_its_library_on_any_worker_and_through_a_sweep(
    ann, alone, cell_folder, monkeypatch
):
    def remove_and_sweep():
        if not models:
            (file,) = files_of_jobs(ann.node.store)
            models.append(ann.file(file))
            ann.remove_library("other")
            ann.sweep()

    ann.add_cells(cell_folder, "other", pixel_size_um=PIXEL_SIZE_UM)
    expected, models = ann.screen("film", "other", count=20), []
    monkeypatch.setattr("parfocal.images.volume.GRACE_S", -1)
    # Every field then reads the model afresh, as a new worker would.
    monkeypatch.setattr("parfocal_retrieval.kept_models.MODELS_IN_MEMORY", 0)
    with alone(remove_and_sweep) as lab:
        screen = lab.screen("film", "other", count=20)
    assert seen(screen) == seen(expected) and screen.provenance == expected.provenance
    assert screen.fields.counted > 1 and models[0].exists()
    ann.sweep()
    assert not models[0].exists()


def test_a_clients_plan_cannot_name_another_file_as_its_model(ann, film):
    order = Order(slide="film", library="blood")
    plan = ann._ask(PlanLiveScreen(order=order, objective="40x", pixel_size_um=PIXEL_SIZE_UM)).plan
    frame = {"image": film.image[:500, :500].copy(), "matrix": np.eye(2, 3)}
    assert ann._ask(ScreenFrame(plan=plan, **frame)).cells
    other = plan.model.model_copy(update={"file": ann.slide("film").file})
    with pytest.raises(BadInput, match="plan again"):
        ann._ask(ScreenFrame(plan=plan.model_copy(update={"model": other}), **frame))
    with pytest.raises(Unknown, match="no such image"):
        Images(ann).pixels(plan.model.file)


def test_both_modes_and_any_number_of_workers_agree(ann, hospital, serve, cell_folder, film_file):
    serve(hospital)
    serve(hospital, "retrieval")
    with parfocal.connect(**hospital) as lab:
        lab.add_cells(cell_folder, "blood", pixel_size_um=PIXEL_SIZE_UM)
        lab.add_slide(film_file, "film")
        screen = lab.screen("film", "blood", count=20)
        assert lab.comment(screen.id, "Seen.").revision == 2
        grouped = lab.screen("film", count=8)
    assert seen(grouped) == seen(ann.screen("film", count=8))
    assert seen(screen) == seen(ann.screen("film", "blood", count=20))


def test_thick_parts_and_bare_glass_are_not_counted_in(ann, film, tmp_path):
    thin = film.image[:1024, :1024]
    layers = [np.roll(thin, 37 * n, axis=(0, 1)) / GLASS for n in range(6)]
    thick = (GLASS * np.prod(layers, axis=0)).clip(0, 255).astype(np.uint8)
    glass = np.full_like(thin, GLASS)
    image = np.hstack([thick, thick, glass, glass, glass, thin])
    ann.add_slide(write_slide(tmp_path / "wedge.tiff", image, PIXEL_SIZE_UM))
    screen = ann.screen("wedge", "blood")
    assert screen.cells and not any(cell.centre[0] < 2000 for cell in screen.cells)
    assert screen.fields.too_thick >= 2 and screen.fields.empty >= 1
    white_cells = screen.differential.white_cells
    assert screen.differential.shortfall == 100 - white_cells
    assert f"Only {white_cells} of the 100" in screen.warnings[0]
    assert ann.screen("wedge", "blood", count=2).fields.too_thick == 0


def test_the_undecided_and_the_chosen_classes_are_marked_once(ann):
    screen = ann.screen("scrap", "blood", mark_classes=["LYMPHOCYTE"])
    marks = {mark.id: mark for mark in ann.marks("scrap")}
    assert {marks[cell.mark].label for cell in screen.cells if cell.mark} == {
        "lymphocyte",
        "undecided",
    }
    for cell in screen.cells:
        assert bool(cell.mark) == (cell.label in ("lymphocyte", None))
        assert not cell.mark or marks[cell.mark].figure.centre == cell.centre
        assert read_picture(ann.file(cell.picture)).shape == (120, 120, 3)
    ann.screen("scrap", "blood", mark_classes=["lymphocyte"])
    assert len(ann.marks("scrap")) == len(marks)


def test_the_caller_names_classes_that_are_no_white_cells(ann):
    screen = ann.screen("film", "blood", count=12, not_counted=["Monocyte"], per_100=["eosinophil"])
    assert (screen.counting.not_counted, screen.counting.per_100) == (["monocyte"], ["eosinophil"])
    white = [cell for cell in screen.cells if cell.label not in ("monocyte", "eosinophil")]
    assert 12 <= len(white) == screen.differential.white_cells < len(screen.cells)


@pytest.mark.parametrize(
    ("order", "error", "words"),
    [
        ({"slide": "none"}, Unknown, "no slide"),
        ({"library": "none"}, Unknown, "no library"),
        ({"case": "none"}, Unknown, "no case"),
        ({"count": 0}, BadInput, "count"),
        ({"mark_classes": ["blast"]}, Unknown, "no class 'blast'"),
        ({"mark_classes": ["blast"], "library": None}, BadInput, "none can be marked"),
        ({"mark_classes": "monocyte"}, BadInput, "mark_classes"),
        ({"per_100": ["monocyte"], "not_counted": ["monocyte"]}, BadInput, "both"),
    ],
)
def test_a_bad_order_stores_nothing(ann, order, error, words):
    before = ann.screens()
    with pytest.raises(error, match=words):
        ann.screen(**{"slide": "film", "library": "blood"} | order)
    assert ann.screens() == before


@pytest.fixture(scope="module")
def on_stage(ann, film, tmp_path_factory):
    """The film lies askew on the stage, and has a map at a fifth of its resolution."""
    small = cv2.resize(film.image, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA)
    ann.add_slide(write_slide(tmp_path_factory.mktemp("map") / "coarse.tiff", small, 1.0))
    ann.calibrate(["10x", "40x", "100x"])
    ann.by_hand(shift_um=(30, -20), turn_deg=25)
    return "coarse"


def test_a_coarse_map_is_screened_live_and_leads_back_to_its_cells(ann, film, on_stage):
    with pytest.raises(BadInput, match="screen it live"):
        ann.screen(on_stage, "blood")
    screen = ann.screen_live(on_stage, "blood", objective="40x", count=None)
    assert_each_once(screen, film.cells, within_px=8, zoom=5)
    assert screen.provenance.objective == "40x"
    ann.objective("10x")
    ann.go_to(on_stage, screen.cells[0].centre)
    assert min(math.dist(ann.by_hand().centre, cell.centre) for cell in film.cells) < 8


def test_fields_that_the_map_cannot_confirm_are_placed_by_the_stage(
    ann, film, on_stage, monkeypatch
):
    locate = ann.locate

    def locate_only_at_low_power(*given, pixel_size_um, **hints):
        return locate(*given, pixel_size_um=pixel_size_um, **hints) if pixel_size_um > 0.2 else None

    ann.objective("10x")
    monkeypatch.setattr(ann, "locate", locate_only_at_low_power)
    screen = ann.screen_live(on_stage, "blood", objective="100x", count=8)
    truth = [
        min(film.cells, key=lambda true: math.dist(true.centre, np.multiply(cell.centre, 5)))
        for cell in screen.cells
    ]
    assert_each_once(screen, truth, within_px=15, zoom=5)
    assert 8 <= len(truth) < 12
    assert screen.fields.placed_by_stage == screen.fields.counted
    assert "by the stage alone" in screen.warnings[0]


def interrupted(lab, monkeypatch, action, library="blood", **order):
    """Screens live, and does something when the first field is done."""
    fields = []

    def hear(progress):
        if progress.title == "screen a smear":
            fields.append(progress)
            if len(fields) == 2:
                action()

    monkeypatch.setattr(lab, "_progress", hear)
    return lab.screen_live("film", library, objective="40x", **order)


def test_a_stop_ends_a_live_screen(ann, on_stage, monkeypatch):
    before = ann.screens()
    with pytest.raises(BadInput, match="stronger objective"):
        ann.screen_live("film", "blood", objective="10x")
    with pytest.raises(Cancelled):
        interrupted(ann, monkeypatch, ann.stop)
    assert ann.screens() == before


def test_a_live_screen_outlasts_its_library(ann, on_stage, monkeypatch, cell_folder):
    ann.add_cells(cell_folder, "brief", pixel_size_um=PIXEL_SIZE_UM)
    screen = interrupted(ann, monkeypatch, lambda: ann.remove_library("brief"), "brief", count=12)
    assert [library.name for library in ann.libraries()] == ["blood"]
    assert screen.fields.counted > 1 and screen.provenance.library == "brief"
    assert screen.cells[-1].suggestion.votes


def test_a_live_screen_needs_no_library(ann, on_stage):
    screen = ann.screen_live("film", objective="40x", count=5)
    assert sum(map(len, screen.groups.values())) == len(screen.cells) >= 5
    assert (screen.provenance.pixel_size_source, screen.warnings) == ("stated", [])


def test_real_cells_that_the_library_lacks_are_found_once(data, laptop, tmp_path):
    known, unknown = composed.split(12)
    image, truth = composed.compose(unknown, 50, seed=0)
    composed.add_library(laptop, known, tmp_path)
    laptop.add_slide(composed.write_slide(tmp_path / "real.tiff", image))
    screen = laptop.screen("real", "pbc", count=None)
    score = composed.score(screen, truth)
    assert score.found >= 0.98 * len(truth) and score.twice == 0
    assert (screen.counting.not_counted, screen.counting.per_100) == (
        ["platelet"],
        ["erythroblast"],
    )
