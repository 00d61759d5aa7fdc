"""What can be said of the deployment's files without starting anything."""

import pytest
import yaml

from parfocal.contracts.microscope import GATEWAY
from parfocal.runtime.service import service_names
from parfocal_workstation.provider import ProviderSettings
from tests.deploy.site import ROOT, Site, program, run, succeed

PROMETHEUS = ROOT / "deploy" / "config" / "prometheus"
ALERT_TESTS = sorted((ROOT / "tests" / "deploy").glob("alerts*.yml"))
WORKERS = set(service_names()) - {GATEWAY}


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    assert site.configure(*site.options("parfocal.hospital.example")).returncode == 0
    return site


def published(site):
    return {
        (name, port["published"])
        for name, service in site.services().items()
        for port in service.get("ports", [])
    }


def test_only_the_proxy_is_published_until_the_broker_is_opened(site):
    assert published(site) == {("proxy", "443")}
    site.configure("--open-broker")
    site.configure()
    assert published(site) == {("proxy", "443"), ("rabbitmq", "5671")}
    assert set(site.services()["rabbitmq"]["networks"]) == {"back", "amqps"}
    site.configure("--no-open-broker")
    assert published(site) == {("proxy", "443")}


def test_every_service_is_bounded_watched_and_unprivileged(site):
    for name, service in site.services().items():
        assert service["restart"] == "unless-stopped"
        assert int(service["mem_limit"]) and service["logging"]["options"]["max-size"]
        assert service["cap_drop"] == ["ALL"]
        assert service["image"] == "parfocal:local" or service["user"] not in ("root", "0")
        assert "healthcheck" in service or name == "backup"
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or (site.deploy / volume["source"]).exists()


def test_every_worker_scales_and_is_scraped(site):
    site.set(**{f"{name.upper().replace('-', '_')}_COPIES": 7 for name in WORKERS})
    scaled = {name for name, service in site.services().items() if service.get("scale") == 7}
    _, workers = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())["scrape_configs"]
    assert scaled == set(workers["dns_sd_configs"][0]["names"]) == WORKERS


def test_only_case_records_and_the_backup_reach_the_database(site):
    services = site.services()
    on_its_network = {name for name, one in services.items() if "records" in one["networks"]}
    password = services["postgres"]["environment"]["POSTGRES_PASSWORD"]
    told = {name for name, one in services.items() if password in str(one)}
    assert on_its_network == told == {"postgres", "case-records", "backup"}
    assert set(services["postgres"]["networks"]) == {"records"}


def test_nothing_gives_up_during_a_long_upgrade(site):
    ours = {name: one for name, one in site.services().items() if one["image"] == "parfocal:local"}
    assert ours.pop("case-records")["healthcheck"]["start_period"] == "24h0m0s"
    for service in ours.values():
        assert service["depends_on"]["case-records"]["condition"] == "service_healthy"


@pytest.mark.parametrize("server", ["BROKER", "DATABASE", "STORE", "GRAFANA"])
def test_no_password_has_a_default(site, server):
    site.set(**{(secret := f"{server}_PASSWORD"): ""})
    refused = run("docker-compose", "config", cwd=site.deploy)
    assert refused.returncode and secret in refused.stderr


def test_every_sign_in_setting_reaches_the_workstation_alone(site):
    names = {f"PARFOCAL_OIDC_{field.upper()}" for field in ProviderSettings.model_fields}
    site.set(**{name: name.lower() for name in names})
    for name, service in site.services().items():
        given = {key for key, value in service.get("environment", {}).items() if "oidc" in value}
        assert given == (names if name == "workstation" else set())


def test_the_dockerfile_passes_hadolint():
    succeed("hadolint", ROOT / "deploy" / "Dockerfile")


def test_the_caddyfile_is_valid_and_formatted(site):
    caddyfile = site.deploy / "config" / "Caddyfile"
    assert succeed("caddy", "fmt", caddyfile) == caddyfile.read_text()
    caddyfile.write_text(caddyfile.read_text().replace("/etc/parfocal", f"{site.deploy}/site"))
    environment = site.services()["proxy"]["environment"] | {"HOME": str(site.folder)}
    succeed("caddy", "validate", "--config", caddyfile, environment=environment)


def test_the_gateway_unit_passes_systemd(tmp_path):
    text = (ROOT / "deploy" / "parfocal-gateway.service").read_text()
    unit = tmp_path / "parfocal-gateway.service"
    unit.write_text(text.replace("/opt/parfocal/bin/parfocal", program("parfocal")))
    checked = run("systemd-analyze", "verify", unit)
    assert checked.returncode == 0 and "parfocal" not in checked.stderr


def test_every_alert_fires_when_it_should_and_only_then():
    succeed("promtool", "test", "rules", *ALERT_TESTS)
    rules = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]
    checks = [
        check
        for file in ALERT_TESTS
        for test in yaml.safe_load(file.read_text())["tests"]
        for check in test.get("alert_rule_test", [])
    ]
    for fires in (True, False):
        tested = {check["alertname"] for check in checks if ("exp_alerts" in check) == fires}
        assert tested == {rule["alert"] for rule in rules}
