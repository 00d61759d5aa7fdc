"""Signing in through an OpenID Connect provider, against a local one."""

import socket

import httpx2
import pytest
from joserfc.jwk import RSAKey

import parfocal
from parfocal_workstation.provider import provider_from_environment
from tests.workstation.issuer import CLIENT, query_of, serving_issuer, write_certificate
from tests.workstation.site import PASSWORD, Site


@pytest.fixture
def issuer():
    with serving_issuer() as issuer:
        yield issuer


@pytest.fixture
def site_with(laptop, monkeypatch):
    def make(issuer, ca_file=None, **more):
        settings = CLIENT | {"issuer": issuer} | more
        for name, value in settings.items():
            monkeypatch.setenv(f"PARFOCAL_OIDC_{name.upper()}", value)
        sites.append(Site(laptop, provider_from_environment(ca_file)))
        return sites[-1]

    sites = []
    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(site_with, issuer):
    site = site_with(issuer.url)
    site.lab.add_user("ann", None, ["pathologist"])
    return site


def at_provider(client, sub="1"):
    """What the provider sends the browser back with."""
    back = httpx2.post(client.post("/auth/provider/begin").json()["url"], data={"sub": sub})
    assert back.headers["location"].startswith("http://127.0.0.1/auth/callback?")
    return query_of(back.headers["location"])


def sign_in(client, sub="1"):
    return client.get("/auth/provider/finish", params=at_provider(client, sub))


def test_the_provider_says_who_and_the_administrator_what_they_may_do(site, issuer):
    issuer.people["1"] = {"preferred_username": "Ann", "roles": ["administrator"]}
    client = site.stranger()
    asked = query_of(client.post("/auth/provider/begin").json()["url"])
    assert (asked["code_challenge_method"], asked["prompt"]) == ("S256", "login")
    me = sign_in(client).json()
    assert (me["account"]["roles"], me["has_password"]) == (["pathologist"], False)
    assert site.trail()[0][:2] == ("ann", "signed in")
    assert site.lab.credentials("ann").subject == f"{issuer.url} 1"
    site.now += 2
    assert client.get("/api/cases").status_code == 200
    site.lab.change_user("ann", disabled=True)
    site.now += 2
    assert client.get("/api/cases").status_code == 401


@pytest.mark.parametrize(
    "name", ["nobody", "ann", "local", "gone", "scope", " ", "x" * 300], ids=lambda name: name[:9]
)
def test_only_an_account_made_for_this_person_opens(site, issuer, name):
    site.lab.sign_in_through_provider("ann", f"{issuer.url} the first ann")
    site.lab.add_user("local", PASSWORD, ["administrator"])
    site.lab.add_user("scope", None, ["microscope"])
    site.lab.add_user("gone", None, ["viewer"])
    site.lab.change_user("gone", disabled=True)
    issuer.people["1"] = {"preferred_username": name}
    refusal = sign_in(client := site.stranger())
    assert refusal.status_code == 403 and "Ask a Parfocal administrator" in refusal.text
    assert client.get("/api/cases").status_code == 401
    user, action, what = site.trail()[0]
    assert (user, action) == ("a stranger", "was refused") and name[:200] in what


def test_an_answer_is_good_once_and_only_for_the_browser_that_asked(site, issuer):
    issuer.people["1"] = {"preferred_username": "ann"}
    client, other = site.stranger(), site.stranger()
    answer = at_provider(client)
    other.post("/auth/provider/begin")
    from_provider = {"sec-fetch-site": "cross-site"}
    assert other.get("/auth/callback", params=answer, headers=from_provider).status_code == 200

    def finish(who, **options):
        return who.get("/auth/provider/finish", params=answer, **options).status_code

    assert (finish(other), finish(client, headers=from_provider)) == (401, 403)
    assert (finish(client), finish(client)) == (200, 401)


def test_a_refusal_or_a_token_that_is_not_ours_signs_nobody_in(site, site_with, issuer):
    issuer.people["1"] = {}
    client, right = site.stranger(), {"preferred_username": "ann"}
    assert "access_denied" in sign_in(client, "unknown there").text
    assert "invalid_client" in sign_in(site_with(issuer.url, client_secret="x").stranger()).text
    for spoilt in ({"nonce": "other"}, {"aud": "other"}, {"iss": "other"}, {"exp": 1}):
        issuer.in_id_token = right | spoilt
        assert sign_in(client).status_code == 401, spoilt
    issuer.in_id_token = right
    assert sign_in(site.stranger()).status_code == 200
    issuer.key = RSAKey.generate_key(2048)
    assert sign_in(client).status_code == 401
    assert client.get("/api/cases").status_code == 401


def test_the_name_comes_from_the_claim_that_is_set(site, site_with, issuer):
    site.lab.add_user("ann@example.org", None, ["viewer"])
    for verified, status in ((False, 401), (True, 200)):
        issuer.people["1"] = {"email": "ann@example.org", "email_verified": verified}
        assert sign_in(site_with(issuer.url, name_claim="email").stranger()).status_code == status
    assert "PARFOCAL_OIDC_NAME_CLAIM" in sign_in(site.stranger()).text


def test_passwords_work_while_the_provider_is_away(site_with):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        site = site_with(f"http://127.0.0.1:{unheard.getsockname()[1]}")
        refusal = site.stranger().post("/auth/provider/begin")
    assert refusal.status_code == 503 and "the sign-in provider failed" in refusal.text
    assert site.user("administrator").get("/auth/me").json()["has_password"]


def test_a_private_authority_is_trusted_only_when_named(site_with, tmp_path):
    with serving_issuer(certificate := write_certificate(tmp_path / "own.pem")) as issuer:
        refusal = site_with(issuer.url).stranger().post("/auth/provider/begin")
        assert refusal.status_code == 503 and "CERTIFICATE_VERIFY_FAILED" in refusal.text
        begun = site_with(issuer.url, certificate).stranger().post("/auth/provider/begin")
        assert begun.json()["url"].startswith(issuer.url)


def test_settings_are_whole_and_encrypted_or_absent(site_with, tmp_path):
    with pytest.raises(parfocal.BadInput, match="https://"):
        site_with("http://login.hospital.example")
    with pytest.raises(parfocal.BadInput, match="both"):
        site_with("https://login.hospital.example", client_id="")
    with pytest.raises(parfocal.BadInput, match=r"absent\.pem"):
        site_with("https://login.hospital.example", tmp_path / "absent.pem")
    stranger = site_with("", client_id="").stranger()
    assert stranger.get("/auth/me").json()["provider"] is False
    assert stranger.post("/auth/provider/begin").status_code == 404
