"""The messages that may come from outside. The AsyncAPI description is made from them."""

import pkgutil
from importlib import import_module

from parfocal import contracts
from parfocal.contracts.message import DECLARED

for module in pkgutil.iter_modules(contracts.__path__, f"{contracts.__name__}."):
    import_module(module.name)

PUBLIC = [kind for kind in DECLARED if kind.policy.roles]
