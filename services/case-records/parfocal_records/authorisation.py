"""The one rule of who may send what."""

from typing import get_args

from parfocal.contracts.base import folded
from parfocal.contracts.cases import case_id
from parfocal.contracts.message import PEOPLE, Account, Holder, Operation, Role, Subject, Via
from parfocal.errors import Forbidden
from parfocal_records.accounts import find_credentials
from parfocal_records.database import Transaction
from parfocal_records.subjects import Target


def authorise(
    transaction: Transaction, actor: str, via: Via, operation: Operation, target: Target
) -> Account:
    """Give the sender's account, or raise `Forbidden` if it lacks the operation's roles."""
    account, needed = _account(transaction, actor, via), operation.policy.roles
    held: set[Holder] = set(account.roles)
    if not held.isdisjoint(PEOPLE) and target.owner in (None, folded(account.name)):
        held |= (
            {"owner", "grantee"} if _is_granted(account, operation.subject, target) else {"owner"}
        )
    if not held.isdisjoint(needed) or (via == "server" and not needed):
        if (roles := operation.policy.recipient) and (name := operation.subject.account):
            _check_recipient(_account(transaction, name, via), roles)
        return account
    if "grantee" in needed and target.owner in (None, folded(account.name)):
        raise Forbidden(
            "this is not shared with you" + ", or not signed" * bool(operation.subject.screen)
        )
    wanted = " or ".join(role for role in needed if role in get_args(Role))
    others = "that is another user's; " * bool(target.owner)
    remedy = "; `parfocal users change` gives roles" * (via == "server")
    raise Forbidden(f"{others}this needs the role {wanted}, which {account.name} lacks{remedy}")


def _account(transaction: Transaction, name: str, via: Via) -> Account:
    found = find_credentials(transaction, name)
    if via == "outside":
        if found is None or found.account.disabled:
            raise Forbidden(f"{name!r} has no account, or it is disabled")
        return found.account
    # Whoever has the home administers it. Under an account's name they do its clinical work only.
    if found is None:
        return Account(name=name, roles=list(get_args(Role)))
    roles = [] if found.account.disabled else found.account.roles
    return found.account.model_copy(update={"roles": [*roles, "administrator"]})


def _check_recipient(account: Account, roles: tuple[Holder, ...]) -> None:
    if set(roles).isdisjoint(account.roles):
        raise Forbidden(f"{account.name} would need the role {' or '.join(roles)}")


def _is_granted(account: Account, subject: Subject, target: Target) -> bool:
    if subject.library:
        return target.library_id in account.shared_libraries
    cases = set(map(case_id, account.shared_cases))
    if subject.screen or subject.file:
        return not cases.isdisjoint(target.signed_for)
    return target.slide_id in account.shared_slides or target.case_id in cases
