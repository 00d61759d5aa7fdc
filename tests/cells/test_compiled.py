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
    kernel = Kernel(total, ("float32[:, :]", "float64"))
    with event.install_recorder("numba:compile") as recorder:
        for values in arguments or [np.ones((3, 2), np.float32)]:
            assert kernel(values, 1) == 4
    ours = [e for _, e in recorder.buffer if e.is_start and e.data["dispatcher"].py_func is total]
    return len(ours), kernel.file and kernel.file.parent


@pytest.fixture
def places(tmp_path, monkeypatch):
    """None exists yet. A file in the place of one makes it unwritable, even for root."""
    installation, home, temporary = (tmp_path / name for name in ("installed", "home", "temporary"))
    monkeypatch.setattr(compiled, "PACKAGE", installation)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    return installation, home, temporary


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


def test_the_installations_code_is_read_without_writing(places):
    _, folder = compilations()
    written = folder.stat().st_mtime_ns
    assert compilations() == (0, folder) and folder.stat().st_mtime_ns == written
    assert [place.exists() for place in places] == [True, False, False]


def test_a_damaged_file_is_passed_over(places):
    next(compilations()[1].glob("*.kernel")).write_bytes(b"")
    assert [compilations()[0], compilations()[0]] == [1, 0]


def test_a_temporary_folder_that_others_can_write_to_is_not_read(places):
    places[0].touch(), places[1].touch(), places[2].mkdir()
    compilations()[1].chmod(0o777)
    assert compilations() == (1, None)


def test_after_compile_no_kernel_needs_the_compiler_or_scipy():
    kernels = compiled.all_kernels()
    sources = [path.read_text() for path in compiled.PACKAGE.rglob("*.py")]
    assert len(kernels) == sum(source.count("\n@kernel(") for source in sources) > 20
    assert sum("import numba" in source for source in sources) == 1
    compile_ = "from parfocal.cli.compile import compile_kernels; compile_kernels()"
    subprocess.run([sys.executable, "-c", compile_], check=True)
    again = [
        sys.executable,
        "-c",
        f"{compile_}; import sys; assert 'scipy.linalg' not in sys.modules",
    ]
    assert subprocess.run(again, check=True, capture_output=True).stderr == b""
