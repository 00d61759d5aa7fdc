"""The workstation's accounts and its audit trail. Passwords never leave this process."""

import secrets
from collections.abc import Sequence
from functools import cache

from parfocal.client.link import Link
from parfocal.contracts.access import (
    AddAccount,
    AuditPage,
    BindIdentity,
    ChangeAccount,
    Credentials,
    FindToken,
    GetCredentials,
    ListAccounts,
    ReadAudit,
    SetToken,
    Share,
)
from parfocal.contracts.base import content_id
from parfocal.contracts.message import Account, Role
from parfocal.errors import BadInput

PASSWORD_LENGTHS = range(12, 257)


class AccountCalls(Link):
    def add_user(
        self, name: str, password: str | None, roles: Sequence[Role], *, only_if_first: bool = False
    ) -> Account:
        """Make an account. With no password, it uses the hospital's provider or a token."""
        hashed = "" if password is None else _hashed(password, name)
        query = AddAccount(
            name=name, roles=roles, password_hash=hashed, only_if_first=only_if_first
        )
        return self._ask(query)

    def change_user(
        self,
        name: str,
        *,
        password: str | None = None,
        roles: Sequence[Role] | None = None,
        disabled: bool | None = None,
        unbind: bool = False,
    ) -> Account:
        """Change an account's password or roles, or disable it.

        A new password signs the user out everywhere.
        After `unbind`, the account is bound afresh at its next sign-in through the provider.
        """
        hashed = None if password is None else _hashed(password, name)
        query = ChangeAccount(
            name=name, roles=roles, disabled=disabled, unbind=unbind, password_hash=hashed
        )
        return self._ask(query)

    def users(self) -> list[Account]:
        """List the accounts."""
        return self._ask(ListAccounts())

    def share(
        self,
        user: str,
        *,
        case: str | None = None,
        slide_id: str | None = None,
        library: str | None = None,
        shared: bool = True,
        clinical: bool = False,
    ) -> Account:
        """Let a viewer see a case's slides and signed reports, see a slide, or search a library.

        Only with `clinical` do the library's matches show their cases, clinical facts and clips.
        """
        query = Share(
            name=user,
            case=case,
            slide_id=slide_id,
            library=library,
            shared=shared,
            clinical=clinical,
        )
        return self._ask(query)

    def new_token(self, name: str, days: float = 365) -> str:
        """Replace an account's token, for `connect(url, token=...)`. Only its hash is kept."""
        token = f"pf_{secrets.token_urlsafe(32)}"
        self._ask(SetToken(name=name, token_hash=content_id(token), days=days))
        return token

    def revoke_token(self, name: str) -> Account:
        """Make an account's token stop working."""
        return self._ask(SetToken(name=name, token_hash=None))

    def account_of_token(self, token: str) -> Account | None:
        """Find a token's account; None if it is disabled, or the token is wrong or expired."""
        query = FindToken(token_hash=content_id(_encoded(token)))
        return self._ask(query)

    def sign_in_through_provider(self, name: str, subject: str) -> Credentials:
        """Check that an account is this OpenID Connect subject's, binding it the first time."""
        return self._ask(BindIdentity(name=name, identity=subject))

    def credentials(self, name: str) -> Credentials:
        """Read an account with the hashes of its password and token."""
        return self._ask(GetCredentials(name=name))

    def verify_password(self, name: str, password: str) -> Credentials | None:
        """Give an enabled account's credentials if the password is right, or else None.

        It takes as long for an unknown name as for a wrong password.
        """
        import argon2

        try:
            found = self.credentials(name)
        except BadInput:
            found = None
        try:
            argon2.PasswordHasher().verify(
                (found and found.password_hash) or _decoy(), _encoded(password)
            )
        except argon2.exceptions.VerificationError:
            return None
        return found if found and not found.account.disabled else None

    def audit_trail(self, *, containing: str = "", before: int | None = None) -> AuditPage:
        """Read a page of the audit trail, newest first. Pass its `earlier` as `before` for more."""
        return self._ask(ReadAudit(containing=containing, before=before))


def _hashed(password: str, name: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise BadInput(f"a password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters")
    if len(set(password)) < 5 or password.casefold() == name.casefold():
        raise BadInput("that password is too easy to guess")
    return _hash(password)


@cache
def _decoy() -> str:
    return _hash(secrets.token_hex())


def _hash(password: str) -> str:
    import argon2

    return argon2.PasswordHasher().hash(_encoded(password))


def _encoded(password: str) -> bytes:
    return password.encode(errors="surrogatepass")
