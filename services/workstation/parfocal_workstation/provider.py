"""The hospital's OpenID Connect provider. It says who someone is, and never what they may do."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.starlette_client import OAuth
from fastapi import HTTPException, Request
from pydantic import Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from parfocal.contracts.base import explain
from parfocal.errors import BadInput, Unavailable, file_errors
from parfocal_workstation.guard import LOOPBACK_NAMES

TIMEOUT_S = 10


class ProviderSettings(BaseSettings):
    """Each field comes from the variable PARFOCAL_OIDC_<FIELD>."""

    model_config = SettingsConfigDict(env_prefix="PARFOCAL_OIDC_", env_ignore_empty=True)

    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = Field(None, repr=False)  # None for a public client
    name_claim: str = "preferred_username"

    @model_validator(mode="after")
    def _whole_and_encrypted(self) -> Self:
        if (self.issuer is None) != (self.client_id is None):
            raise ValueError(
                "set both PARFOCAL_OIDC_ISSUER and PARFOCAL_OIDC_CLIENT_ID, or neither"
            )
        if self.issuer and not _is_encrypted_or_local(self.issuer):
            raise ValueError("PARFOCAL_OIDC_ISSUER is like https://login.hospital.example")
        return self


@dataclass(frozen=True)
class Identity:
    name: str
    subject: str  # which, unlike a name, the provider never gives to someone else


class Provider:
    def __init__(self, settings: ProviderSettings, ca_file: Path | None = None) -> None:
        trusted = ssl.create_default_context()
        if ca_file:
            with file_errors(ca_file):
                trusted.load_verify_locations(ca_file)
        self._issuer, self._name_claim = str(settings.issuer), settings.name_claim
        self._client = OAuth().register(
            "provider",
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            server_metadata_url=f"{self._issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid profile email",
                "code_challenge_method": "S256",
                "verify": trusted,
                "timeout": TIMEOUT_S,
            },
        )

    async def begin(self, request: Request, callback: str) -> str:
        """Give the URL to send the browser to, whose cookie keeps state, nonce and verifier."""
        with _provider_errors():
            # A workstation is shared: the next person must not get in on the last one's session.
            sent = await self._client.authorize_redirect(request, callback, prompt="login")
        return sent.headers["location"]

    async def finish(self, request: Request) -> Identity:
        """Identify the user from what the provider sent the browser back with."""
        with _provider_errors():
            token = await self._client.authorize_access_token(request)
            if not (claims := token.get("userinfo") if "id_token" in token else None):
                raise HTTPException(401, "The provider sent no ID token.")
            if self._name_claim not in claims:
                claims = await self._client.userinfo(token=token)
        if not isinstance(name := claims.get(self._name_claim), str):
            raise HTTPException(
                401,
                f"The provider sent no {self._name_claim}; "
                "an administrator must set PARFOCAL_OIDC_NAME_CLAIM to a claim that it sends.",
            )
        if self._name_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise HTTPException(401, "The provider has not verified your email address.")
        return Identity(name, f"{self._client.server_metadata['issuer']} {claims['sub']}")


def provider_from_environment(ca_file: Path | None) -> Provider | None:
    """Set up the provider from the PARFOCAL_OIDC_ variables; give None if they name none."""
    try:
        settings = ProviderSettings()
    except ValidationError as error:
        raise BadInput(f"bad setting: {explain(error)}") from None
    return Provider(settings, ca_file) if settings.issuer else None


def _is_encrypted_or_local(url: str) -> bool:
    parts = urlsplit(url)
    local = parts.scheme == "http" and parts.hostname in LOOPBACK_NAMES
    return local or (parts.scheme == "https" and bool(parts.hostname))


@contextmanager
def _provider_errors() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise HTTPException(401, "This sign-in was not begun here, or too long ago.") from None
    except AuthlibBaseError as error:
        # Its description may come from the address bar, and so from anyone.
        code = error.error if str(error.error).isidentifier() else "an error"
        raise HTTPException(401, f"The provider did not sign you in: {code}.") from None
    except (httpx2.HTTPError, ValueError) as error:
        reason = (str(error) or type(error).__name__).splitlines()[0]
        raise Unavailable(f"the sign-in provider failed: {reason}") from None
