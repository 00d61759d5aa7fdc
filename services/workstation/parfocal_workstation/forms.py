"""The base of what requests carry."""

from pydantic import ConfigDict

from parfocal.contracts.base import Model


class Form(Model):
    model_config = ConfigDict(defer_build=False)  # FastAPI warns of a body that is built late
