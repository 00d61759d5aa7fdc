import subprocess
import sys
import tempfile

import numpy as np
import pytest
from numba.core import event

from parfocal import compiled
from parfocal.compiled import Kernel


def total(values, start):
    for row in range(values.shape[0]):
        start += values[row, 0]
    return start


def compilations(*arguments):
    """In a new process's place: how often a first call compiles, and where the code lies."""
    compiled.cache_folder.cache_clear()
    kernel = Kernel(total, ("float32[:, :]", "float64"))
    with event.install_recorder("numba:compile") as recorder:
        for values in arguments or [np.ones((3, 2), np.float32)]:
            assert kernel(values, 1) == 4
    ours = [e for _, e in recorder.buffer if e.is_start and e.data["dispatcher"].py_func is total]
    return len(ours), compiled.cache_folder()


@pytest.fixture
def places(tmp_path, monkeypatch):
    """None exists yet. A file in the place of one makes it unwritable, even for root."""
    installation, home, temporary = (tmp_path / name for name in ("installed", "home", "temporary"))
    monkeypatch.setattr(compiled, "INSTALLED_CACHE", installation / "kernels")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    yield installation, home, temporary
    compiled.cache_folder.cache_clear()


def test_arrays_of_other_types_and_layouts_compile_nothing_more(places):
    frozen = np.ones((3, 2), np.float32)
    frozen.flags.writeable = False
    others = [np.ones((3, 2)), np.ones((2, 3), np.uint8).T, np.ones((6, 2), "f4")[::2], frozen]
    assert compilations(*others)[0] == 1
    assert compilations(*others)[0] == 0
    with pytest.raises(TypeError):
        compilations(np.ones(3))


@pytest.mark.parametrize("unwritable", [1, 2])
def test_a_user_who_cannot_write_there_compiles_once(places, unwritable):
    for place in places[:unwritable]:
        place.touch()
    places[unwritable].mkdir()
    count, folder = compilations()
    assert count == 1 and folder.is_relative_to(places[unwritable])
    assert compilations() == (0, folder)


def test_a_user_who_cannot_write_to_the_installation_uses_its_code(places, monkeypatch):
    _, installed = compilations()
    assert [place.exists() for place in places] == [True, False, False]
    make = tempfile.TemporaryFile

    def refuse_the_installation(dir):
        if dir == installed:
            raise PermissionError
        return make(dir=dir)

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse_the_installation)
    count, folder = compilations()
    assert count == 0 and folder.is_relative_to(places[1])


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_replaced(places, pattern):
    next(compilations()[1].rglob(pattern)).write_bytes(b"")
    assert [compilations()[0], compilations()[0]] == [1, 0]


def test_a_temporary_folder_that_others_can_write_to_is_not_read(places):
    places[0].touch(), places[1].touch(), places[2].mkdir()
    compilations()[1].parent.chmod(0o777)
    assert compilations() == (1, None)


def test_after_compile_no_kernel_is_compiled_again():
    kernels = compiled.all_kernels()
    sources = [path.read_text() for path in compiled.PACKAGE.rglob("*.py")]
    assert len(kernels) == sum(source.count("\n@kernel(") for source in sources) > 20
    assert sum("import numba" in source for source in sources) == 1
    command = [sys.executable, "-m", "parfocal", "compile"]
    subprocess.run(command, check=True)
    assert subprocess.run(command, check=True, capture_output=True).stderr == b""
