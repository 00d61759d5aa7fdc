"""Running short of memory and disk, and archives larger than one process."""

import os
import subprocess
from datetime import timedelta

import numpy as np
import pytest
import redis

import parfocal
from parfocal.contracts.jobs import ROOM
from parfocal.contracts.slides import AddSlide
from parfocal.images import volume
from parfocal.runtime import node
from parfocal.runtime.service import Context
from parfocal.store import heartbeats
from parfocal.store.maps import WARM
from parfocal.store.port import Batch
from parfocal.synthetic.smear import draw_smear
from parfocal_indexer import retiring
from parfocal_localizer import sharing
from tests.conftest import missing
from tests.servers import until
from tests.specimens import cut, write_slide


def retire_idle(lab):
    retiring.retire_maps(Context(lab.settings, lab.node.store, lab.node.volume, "test", None))


def test_an_idle_map_retires_and_still_answers(
    lab, smear_file, smear_image, monkeypatch, mode, serve
):
    reference, field = (
        lab.add_slide(smear_file, "smear").maps["blobs"],
        cut(smear_image, (900, 700), 30)[0],
    )
    before = lab.locate(field)
    retire_idle(lab)
    assert lab.node.store.keys(f"arrays/{reference.id}")
    monkeypatch.setattr(retiring, "IDLE", timedelta(0))
    retire_idle(lab)
    assert not lab.node.store.keys(f"arrays/{reference.id}") and not lab.node.store.keys(WARM.name)
    monkeypatch.setattr(volume, "GRACE_S", -1)
    lab.sweep()
    with parfocal.connect(**mode) as again:
        if not again.settings.embedded:
            again.node.serve("slide-localizer")
        assert [again.locate(field) for _ in range(2)] == [before] * 2


@pytest.fixture
def small_redis(store_url):
    with redis.Redis.from_url(store_url) as server:
        yield lambda spare: server.config_set(
            "maxmemory", server.info("memory")["used_memory"] + spare
        )
        server.config_set("maxmemory", 0)


def test_imports_pause_while_marks_go_on_and_a_full_redis_does_no_damage(
    hospital, serve, small_redis, smear_file, other_smear_file, monkeypatch
):
    monkeypatch.setattr(node, "RECOVER_EVERY_S", 0.1)
    serve(hospital, "feature-indexer", "case-records")
    with parfocal.connect(**hospital) as lab:
        lab.add_slide(smear_file, "first")
        for number in range(400):  # in pieces, which leave Redis no large buffer to free later
            lab.node.store.commit(Batch(writes={("ballast", str(number)): bytes(200_000)}))
        small_redis(3 << 20)
        job = lab.node.submit(
            AddSlide(slide="b", file=lab.keep(other_smear_file.read_bytes())), "ann"
        )
        until(lambda: lab.jobs()[0].waiting_for == ROOM)
        assert "Imports are paused" in str(lab.overview().findings)
        kept = lab.add_mark("first", point=(1, 2))
        lab.rename_slide("first", "a")

        small_redis(-10 << 20)
        with pytest.raises(parfocal.Unavailable, match=r"Redis at .* is full"):
            lab.add_mark("a", point=(3, 4))
        assert lab.marks("a") == [kept] and lab.overview().paused_steps == 1
        assert lab.back_up(hospital["home"].parent / "tape").files >= 2

        small_redis(200 << 20)
        assert lab.wait(job.id).result["name"] == "b" and lab.marks("a") == [kept]


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk]).returncode:
        missing("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_gives_a_clear_error_and_no_damage(
    small_disk, smear_file, smear_image, other_smear_file, monkeypatch
):
    monkeypatch.setattr(volume, "RESERVE_BYTES", 12 << 20)
    with parfocal.connect(home=small_disk / "home") as lab:
        lab.add_slide(smear_file, "smear")
        with pytest.raises(parfocal.Unavailable, match="kept for marks and signatures"):
            lab.add_slide(other_smear_file, "second")
        kept = [lab.add_mark("smear", point=(1, 2))]
        room = os.statvfs(small_disk)
        (ballast := small_disk / "ballast").write_bytes(bytes(room.f_bavail * room.f_frsize))
        with pytest.raises(parfocal.Unavailable, match="No space left"):
            lab.keep(bytes(100_000))
        with pytest.raises(parfocal.Unavailable, match="disk is full"):
            for x in range(10_000):
                kept.append(lab.add_mark("smear", point=(x / 10, 9), description="words " * 3000))
        ballast.unlink()
    with parfocal.connect(home=small_disk / "home") as lab:
        assert lab.marks("smear") == kept and [slide.name for slide in lab.slides()] == ["smear"]
        assert lab.locate(cut(smear_image, (900, 700), 30)[0])


def test_localizers_share_a_large_archive_and_say_which_part_is_silent(
    hospital, serve, tmp_path, monkeypatch
):
    monkeypatch.setattr(sharing, "OWN_SHARE_OF_CAP", 0)
    monkeypatch.setattr(retiring, "SHARE_OF_CAP", 0)
    serve(hospital, "feature-indexer")
    localizers = [serve(hospital, "slide-localizer") for _ in range(2)]
    members = sorted(one.meter.id for one in localizers)
    with parfocal.connect(**hospital) as lab:
        fields, holders = {}, {}
        while len(set(holders.values())) < 2 or len(fields) < 4:
            image = draw_smear(1000, 700, seed=len(fields)).image
            name = f"slide {len(fields)}"
            slide = lab.add_slide(write_slide(tmp_path / "slide.tiff", image), name)
            fields[name], holders[name] = (
                cut(image, (500, 350), 40, (480, 360)),
                sharing.holder(slide.id, members),
            )
        for name, (field, truth) in fields.items():
            fix = lab.locate(field)
            assert fix.slide == name and not fix.unsearched_slides
            np.testing.assert_allclose(fix.matrix, truth, atol=0.5)
        assert lab.locate(draw_smear(480, 360, seed=999).image) is None
        for one in localizers:
            assert "LocateInShare" in {work.type for work in one.meter.heartbeat([], None).work}

        lost = [name for name in fields if holders[name] == localizers[1].meter.id]
        localizers[1].bus.close()  # as a crash leaves it: its heartbeat still stands
        kept = next(name for name in fields if name not in lost)
        assert lab.locate(fields[kept][0]).unsearched_slides == len(lost)
        with pytest.raises(
            parfocal.Unavailable, match=f"{len(lost)} of .* unsearched.*{min(lost)}"
        ):
            lab.locate(fields[lost[0]][0])

        localizers[1].close()
        assert len(heartbeats.alive(lab.node.store)) == 2
        assert lab.locate(fields[lost[0]][0]).slide == lost[0]
