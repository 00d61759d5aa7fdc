import re
import shlex
import stat

import pytest
from dotenv import dotenv_values

from tests.deploy.site import Site, run, succeed

SECRETS = (
    "BROKER_PASSWORD",
    "DATABASE_PASSWORD",
    "STORE_PASSWORD",
    "GRAFANA_PASSWORD",
    "GRAFANA_KEY",
)
RECORDING_DOCKER = """
import sys
print(*sys.argv[1:], file=open(sys.argv[0] + ".calls", "a"))
if "logs" in sys.argv:
    print('{"message": "ready"}\\nOpen this link')
"""


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def settings(site):
    return dotenv_values(site.deploy / ".env")


def docker_calls(site):
    return [call.split() for call in (site.folder / "bin/docker.calls").read_text().splitlines()]


def test_secrets_are_made_once_and_only_their_owner_reads_them(site):
    assert site.configure(*site.options()).returncode == 0
    site.set(RETRIEVAL_COPIES=3)
    first = settings(site)
    assert len({first[name] for name in SECRETS if len(first[name]) >= 32}) == len(SECRETS)

    assert site.configure().returncode == 0
    assert site.configure(*site.certify(name="renewed")).returncode == 0
    assert settings(site) == first
    kept = site.deploy / "site" / "tls" / "key.pem"
    assert kept.read_bytes() == (site.folder / "renewed.key").read_bytes()
    for private in (".env", "site"):
        assert stat.S_IMODE((site.deploy / private).stat().st_mode) & 0o077 == 0


def test_a_site_from_before_the_database_gains_its_password_and_keeps_the_rest(site):
    site.configure(*site.options(), "--open-broker")
    file = site.deploy / ".env"
    earlier = re.sub("DATABASE_PASSWORD.*\n", "", file.read_text()) + "# ours\nRETRIEVAL_COPIES=3\n"
    file.write_text(earlier)
    assert site.configure().returncode == 0
    assert re.fullmatch(r"DATABASE_PASSWORD='\w{48}'\n", file.read_text().removeprefix(earlier))


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        (lambda site: ["--host", "https://localhost"], "not a host name"),
        (lambda site: ["--host", "127.0.0.1"], "not a host name"),
        (lambda site: ["--host", "localhost:70000"], "not a host name"),
        (lambda site: site.certify("other.example", "bad"), "not valid for 'localhost'"),
        (lambda site: site.certify(name="bad", days=-1), "has expired"),
        (lambda site: site.certify(name="bad", passphrase=b"open"), "has a passphrase"),
        (lambda site: site.certify(name="bad")[2:], "is not the PEM key"),
        (lambda site: ["--certificate", site.folder / "Makefile"], "not a certificate"),
        (lambda site: ["--authority", site.folder / "Makefile"], "not a certificate"),
        (lambda site: ["--key", site.folder / "absent"], "No such file"),
        (lambda site: ["--backups", site.deploy], "must be able to write"),
    ],
)
def test_a_wrong_setting_is_named_and_changes_nothing(site, wrong, reason):
    site.configure(*site.options())
    files = [site.deploy / ".env", *(site.deploy / "site").rglob("*.*")]
    before = [file.read_bytes() for file in files]
    refused = site.configure(*wrong(site))
    assert refused.returncode == 2
    assert reason in refused.stderr and refused.stderr.count("\n") == 1
    assert [file.read_bytes() for file in files] == before


@pytest.mark.parametrize("option", ["--host", "--certificate", "--key", "--backups"])
def test_nothing_starts_without_each_setting(site, option):
    options = site.options()
    del options[options.index(option) : options.index(option) + 2]
    docker = site.with_docker(RECORDING_DOCKER)
    arguments = f"ARGS={shlex.join(map(str, options))}"
    refused = run("make", "deploy", arguments, cwd=site.folder, environment=docker)
    assert refused.returncode and option in refused.stderr
    assert not (site.deploy / ".env").exists()
    assert not (site.folder / "bin" / "docker.calls").exists()


def test_an_offline_host_loads_every_image_that_was_saved_and_shows_the_link(site):
    where = {"cwd": site.folder, "environment": site.with_docker(RECORDING_DOCKER)}
    succeed("make", "images", **where)
    arguments = f"ARGS={shlex.join(map(str, site.options()))}"
    printed = succeed("make", "deploy", "IMAGES=parfocal-images.tar", arguments, **where)
    assert printed.endswith("Open this link\n") and "message" not in printed

    *_, saved, loaded, pulled, stopped, started, _ = docker_calls(site)
    assert set(saved[3:]) == {service["image"] for service in site.services().values()}
    assert loaded == ["load", "--input", saved[2]]
    assert pulled[-2:] == ["--policy", "missing"]
    assert stopped == ["compose", "down", "--remove-orphans"]  # and never the volumes
    for call in (pulled, stopped, started):
        succeed("docker-compose", *call[1:], "--help")  # an unknown option is refused even so


@pytest.mark.parametrize("step", ["build", "pull", "down", "up"])
def test_a_failed_deployment_goes_no_further_and_can_be_run_again(site, step):
    site.configure(*site.options())
    before, steps = settings(site), ["build", "pull", "down", "up", "logs"]
    failing = site.with_docker(f"{RECORDING_DOCKER}sys.exit({step!r} in sys.argv)")
    assert run("make", "deploy", cwd=site.folder, environment=failing).returncode
    succeed("make", "deploy", cwd=site.folder, environment=site.with_docker(RECORDING_DOCKER))
    taken = [call[1] if call[0] == "compose" else call[0] for call in docker_calls(site)]
    assert taken == steps[: steps.index(step) + 1] + steps
    assert settings(site) == before
