"""The doctor, the metrics and the logs."""

import json
import subprocess
from datetime import timedelta
from types import SimpleNamespace

import httpx2
from prometheus_client.parser import text_string_to_metric_families

import parfocal
from parfocal.contracts.slides import RemoveSlide
from parfocal.operations import findings
from parfocal.runtime.service import Context
from parfocal_indexer import housekeeping
from tests.commands import run, start
from tests.servers import free_port, until


def test_the_doctor_follows_a_laptop_from_new_to_backed_up(embedded, laptop, tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "LOW_DISK_BYTES", 0)
    assert laptop.overview().findings == []
    laptop.add_case("A-1")
    assert "Warning: No backup has been made." in run(embedded, "doctor")
    run(embedded, "backup", tmp_path / "tape")
    assert laptop.overview().findings == []
    monkeypatch.setattr(findings, "OLD_BACKUP", timedelta(0))
    assert "last backup is 0 days old" in laptop.overview().findings[0].what


def test_the_doctor_names_each_server_that_is_away(embedded):
    away = {
        "store_url": f"redis://127.0.0.1:{free_port()}",
        "broker_url": f"amqp://127.0.0.1:{free_port()}",
    }
    store, broker = run(embedded | away, "doctor", "--json", status=3)
    assert "Start Redis" in store["remedy"] and "connection was refused" in broker["what"]


def test_the_doctor_finds_missing_services_unsafe_settings_and_the_wrong_volume(
    hospital, serve, smear_file, tmp_path
):
    serve(hospital, "feature-indexer", "case-records")
    with parfocal.connect(**hospital) as lab:
        lab.add_slide(smear_file, "smear")
    found = run(hospital | {"home": tmp_path / "elsewhere"}, "doctor", "--json", status=3)
    faults = " ".join(one["what"] for one in found if one["severity"] == "fault")
    for sign in ("retrieval is not running", "in a power cut", "share one PARFOCAL_HOME"):
        assert sign in faults
    assert "feature-indexer" not in faults


def test_a_service_tells_of_its_work_and_of_no_patient(hospital, database_url, smear_file):
    def get(path):
        try:
            return httpx2.get(f"http://127.0.0.1:{port}{path}", trust_env=False)
        except httpx2.ConnectError:
            return httpx2.Response(503)

    port = free_port()
    with parfocal.connect(**hospital) as lab:
        waiting = lab._submit(RemoveSlide(slide="Jane Doe"))
        (queue,) = (one for one in lab.overview().queues if one.depth)
        assert (queue.service, queue.workers, queue.depth) == ("feature-indexer", 0, 1)
        arguments = ("serve", "feature-indexer", "case-records", "--metrics-port", port)
        with start(
            hospital | {"database_url": database_url}, *arguments, stderr=subprocess.PIPE
        ) as service:
            try:
                until(lambda: get("/healthz").status_code == 200, 120)
                lab.add_case("Jane Doe 1", patient="Jane Doe")
                lab.add_slide(smear_file, "Jane Doe 2", case="Jane Doe 1")
                metrics = get("/metrics").text
                until(lambda: "StoreMap" in str(lab.overview().processes))
            finally:
                service.terminate()
            log = service.stderr.read()
        assert lab.overview().processes == []
        done = lab.jobs()[0]
    counts = {
        (sample.labels["type"], sample.labels["outcome"]): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
        if sample.name == "parfocal_messages_total" and sample.value
    }
    assert counts[("AddCase", "ok")] == counts[("RemoveSlide", "refused")] == 1
    lines = [json.loads(line) for line in log.splitlines()]
    assert {line.get("job") for line in lines} == {None, waiting.id, done.id}
    assert "Jane" not in log + metrics


def test_the_daily_sweep_is_put_off_and_not_skipped_and_the_doctor_says_why(laptop, monkeypatch):
    context = Context(
        laptop.settings, laptop.node.store, laptop.node.volume, "test", laptop.node.ask, None
    )
    file = laptop.file(laptop.keep(b"unused"))
    monkeypatch.setattr("parfocal.images.volume.GRACE_S", -1)
    (claim := laptop.settings.home / "stores" / "an old store").touch()
    assert str(claim) in laptop.overview().findings[0].remedy
    for hours, swept in ((0, False), (25, False), (25.5, False), (26.1, True)):
        monkeypatch.setattr(
            housekeeping, "time", SimpleNamespace(time=lambda at=hours: 1e9 + 3600 * at)
        )
        housekeeping.keep_house(context)
        assert file.exists() != swept
        if hours == 25:
            claim.unlink()


def test_a_process_is_counted_once_when_it_also_takes_a_microscope(embedded, serve, smear_file):
    serve(embedded | {"simulated_slide": smear_file}, "case-records", "microscope-gateway")
    with parfocal.connect(**embedded) as lab:
        (process,) = lab.overview().processes
    assert process.services == ["case-records", "microscope-gateway"]
