"""What the environment says about where and how to run."""

import getpass
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from parfocal.contracts.base import Name, explain
from parfocal.errors import BadInput


class Settings(BaseSettings):
    """Each field comes from the variable PARFOCAL_<FIELD>, unless it is given."""

    model_config = SettingsConfigDict(env_prefix="PARFOCAL_", env_ignore_empty=True)

    home: Path = Field(Path("~/.parfocal"))
    broker_url: str | None = Field(None, pattern="^amqps?://", repr=False)
    store_url: str | None = Field(None, pattern="^(rediss?|unix)://", repr=False)
    user: Name = Field(default_factory=getpass.getuser)
    microscope: Name = "simulator"
    simulated_slide: Path | None = None
    memory_cap_mb: int = Field(2048, ge=16)
    query_timeout_s: float = Field(30, gt=0, le=3600)

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @model_validator(mode="after")
    def _both_servers_or_none(self) -> Self:
        if (self.broker_url is None) != (self.store_url is None):
            raise ValueError("set both PARFOCAL_BROKER_URL and PARFOCAL_STORE_URL, or neither")
        return self


def load_settings(**given: Any) -> Settings:
    """None leaves a setting to the environment. An empty string unsets it."""
    chosen = {
        name: None if value == "" else value for name, value in given.items() if value is not None
    }
    try:
        return Settings(**chosen)
    except ValidationError as error:
        raise BadInput(f"bad setting: {explain(error)}") from None
