import numpy as np

from parfocal.smears.layer import without_glare
from parfocal.synthetic.smear import GLASS


def test_the_lamp_beyond_a_slides_edge_is_dimmed_to_its_glass_and_cells_stay(film):
    frame = film.image[:400, :600].copy()
    frame[:, 300:] = 255
    frame[100:120, 400:420] = 60
    seen = without_glare(frame, np.array([[1.0, 0, 700], [0, 1, 0]]), (1000, 1000))
    assert np.array_equal(seen[:, :300], frame[:, :300])
    assert np.abs(seen[200:, 300:] - GLASS).max() <= 3 and (seen[100:120, 400:420] == 60).all()
