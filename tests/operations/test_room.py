"""Running short of memory and disk, and archives larger than one process."""

import os
import re
import shutil
import subprocess
import threading
from collections import Counter
from contextlib import closing
from datetime import timedelta

import numpy as np
import pytest
import redis

import parfocal
from parfocal.contracts.base import now
from parfocal.contracts.jobs import ROOM
from parfocal.contracts.slides import AddSlide
from parfocal.images import volume
from parfocal.operations import growth
from parfocal.runtime import node
from parfocal.runtime.service import Context
from parfocal.store import heartbeats
from parfocal.store.maps import WARM
from parfocal.store.port import Batch
from parfocal.store.transaction import transact
from parfocal.synthetic.smear import draw_smear
from parfocal_indexer import retiring, sweeping
from parfocal_localizer import sharing
from tests.conftest import missing
from tests.servers import until
from tests.specimens import cut, write_slide
from tests.workstation.site import Site


def retire_idle(lab):
    retiring.retire_maps(
        Context(lab.settings, lab.node.store, lab.node.volume, "test", lab.node.ask, None)
    )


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
        job = lab._submit(AddSlide(slide="b", file=lab.keep(other_smear_file.read_bytes())))
        until(lambda: lab.jobs()[0].waiting_for == ROOM)
        assert "Imports are paused" in str(lab.overview().findings)
        kept = lab.add_mark("first", point=(1, 2))
        lab.rename_slide("first", "a")

        small_redis(-10 << 20)
        with pytest.raises(parfocal.Unavailable, match=r"Redis at .* is full"):
            lab.rename_slide("a", "c")
        kept = [kept, lab.add_mark("a", point=(3, 4))]
        assert lab.marks("a") == kept and lab.overview().paused_steps == 1
        assert lab.back_up(hospital["home"].parent / "tape").files >= 2

        small_redis(200 << 20)
        assert lab.wait(job.id).result["name"] == "b" and lab.marks("a") == kept


def test_signing_in_and_reading_go_on_while_redis_is_full(hospital, serve, small_redis, work_on):
    serve(hospital)
    with parfocal.connect(**hospital) as lab, closing(Site(lab)) as site:
        work_on(lab, "A-1", "Ada", 1)
        slide, screen = lab.slides()[0].id, lab.screens()[0].id
        small_redis(-1 << 20)
        client = site.user("pathologist")
        for path in ("cases", f"slides/{slide}/tiles/0/0/0", f"screens/{screen}/reports/1.html"):
            assert client.get(f"/api/{path}").status_code == 200, path


def test_a_further_case_leaves_nothing_in_redis(hospital, serve, work_on, monkeypatch):
    def lasting_after(accession, seed):
        work_on(lab, accession, "someone", seed)
        lab.remove_cells([cell.id for cell in lab.cells("blood") if cell.case], "blood")
        retire_idle(lab), lab.rename_slide("film of someone", accession), lab.sweep()
        until(lambda: not lab.node.store.keys("outbox"))
        batches = list(lab.node.store.snapshot())
        return Counter(table.partition("/")[0] for one in batches for table, _ in one.writes)

    monkeypatch.setattr(retiring, "IDLE", timedelta(0))
    monkeypatch.setattr(sweeping, "JOBS_KEPT", timedelta(0))
    serve(hospital)
    with parfocal.connect(**hospital) as lab:
        assert lasting_after("A-1", 1) == lasting_after("A-2", 2)


def test_the_doctor_warns_weeks_before_a_place_is_full(laptop):
    def warnings(days_left):
        room = shutil.disk_usage(laptop.settings.home)
        then = {"store": 1 << 60, "volume": room.used - 10 * room.free // days_left}
        sample = growth.Sample(at=now() - timedelta(days=10), used_bytes=then)
        transact(laptop.node.store, lambda one: growth.SAMPLES.put(one, "2000-01-01", sample))
        return [one.what for one in laptop.overview().findings if "growth" in one.what]

    assert warnings(300) == []
    assert re.fullmatch(
        r"At its present growth the volume is full in [23]\d days.", warnings(30)[0]
    )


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


def test_an_upload_may_not_take_the_reserve(small_disk, smear_file, monkeypatch):
    monkeypatch.setattr(volume, "RESERVE_BYTES", 35 << 20)
    with parfocal.connect(home=small_disk / "home") as lab, closing(Site(lab)) as site:
        client, content = site.program("technologist"), bytes(6 << 20)
        for body in (content, iter([content])):  # with its length stated, and without
            reply = client.post("/api/slides?name=a&file_name=a.tiff", content=body)
            assert reply.status_code == 503 and "kept for marks" in reply.text
        assert not list(lab.node.volume.transit.iterdir()) and "slide" not in str(site.trail())


def test_a_job_waits_out_a_read_only_volume_and_an_upload_is_told_why(
    hospital, serve, small_disk, cell_folder, smear_file, monkeypatch
):
    def remount(mode):
        return subprocess.run(["mount", "-o", f"remount,{mode}", small_disk]).returncode == 0

    def mend_once_it_has_waited(progress):
        if progress.waiting_for and not told:
            told.append(progress.waiting_for)
            threading.Timer(1.5, remount, ["rw"]).start()

    monkeypatch.setattr(volume, "RESERVE_BYTES", 0)
    monkeypatch.setattr(node, "RECOVER_EVERY_S", 0.1)
    settings, told = hospital | {"home": small_disk / "home"}, []
    serve(settings)
    with (
        parfocal.connect(**settings, progress=mend_once_it_has_waited) as lab,
        closing(Site(lab)) as site,
    ):
        lab.add_cells(cell_folder, "blood"), lab.add_slide(smear_file, "smear", pixel_size_um=0.2)
        client, raw = site.program("technologist"), {"content-type": "application/octet-stream"}
        until(lambda: remount("ro"))
        for path in ("slides?name=a&file_name=a.png", "images", "link/files"):
            reply = client.post(f"/api/{path}", content=b"any", headers=raw)
            assert reply.status_code == 503 and "Read-only" in reply.text, path
        assert lab.screen("smear", "blood", count=5).cells
        assert "Read-only" in told[0] and lab.dead_letters() == []


def test_localizers_share_a_large_archive_and_say_which_part_is_silent(
    hospital, serve, tmp_path, monkeypatch
):
    monkeypatch.setattr(sharing, "OWN_SHARE_OF_CAP", 0)
    monkeypatch.setattr(retiring, "SHARE_OF_CAP", 0)
    serve(hospital, "feature-indexer", "case-records")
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
