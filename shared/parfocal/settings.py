"""What the environment says about where and how to run."""

import getpass
import os
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from parfocal.contracts.base import Name, explain, folded
from parfocal.errors import BadInput
from parfocal.files import read_toml

CORES = min(os.cpu_count() or 1, 8)  # that one process uses for jobs
WEIGHTS_FILE = "model.safetensors"
NO_DATABASE = (
    "case-records needs PARFOCAL_DATABASE_URL, like "
    "postgresql://user:password@host/parfocal or sqlite:////srv/records.sqlite"
)


class Settings(BaseSettings):
    """Each field comes from the variable PARFOCAL_<FIELD>, unless it is given."""

    model_config = SettingsConfigDict(env_prefix="PARFOCAL_", env_ignore_empty=True)

    home: Path = Field(Path("~/.parfocal"))
    broker_url: str | None = Field(None, pattern="^amqps?://", repr=False)
    store_url: str | None = Field(None, pattern="^(rediss?|unix)://", repr=False)
    database_url: str | None = Field(None, pattern="^(postgres(ql)?://|sqlite:///.)", repr=False)
    services_login: str | None = None  # at the broker; by default, the one in `broker_url`
    url: str | None = None
    token: str | None = Field(None, pattern="^[0-9A-Za-z_-]+$", repr=False)
    ca_file: Path | None = None
    user: Name = Field(default_factory=getpass.getuser)
    microscope: Name | None = None
    microscope_file: Path | None = None
    simulated_slide: Path | None = None
    cell_model: str | None = None  # "built-in", or a folder; by default, its makers' at the hub
    memory_cap_mb: int = Field(2048, ge=16)
    query_timeout_s: float = Field(30, gt=0, le=3600)

    @property
    def embedded(self) -> bool:
        return not (self.broker_url or self.url)

    @property
    def has_database(self) -> bool:
        return self.embedded or self.database_url is not None

    def microscope_name(self) -> str:
        """Give the name, from the microscope's file if any, so that one instrument has only one."""
        if self.microscope_file is None:
            return self.microscope or "simulator"
        try:
            name = str(read_toml(self.microscope_file)["name"])
        except KeyError:
            raise BadInput(f"{self.microscope_file}: the microscope needs a name") from None
        if self.microscope and folded(self.microscope) != folded(name):
            raise BadInput(f"{self.microscope_file} describes {name!r}, not {self.microscope!r}")
        return name

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("cell_model")
    @classmethod
    def _holds_weights(cls, model: str | None) -> str | None:
        if model and model != "built-in" and not Path(model, WEIGHTS_FILE).expanduser().is_file():
            raise ValueError(f"must be built-in, or a folder that holds {WEIGHTS_FILE}")
        return model

    @field_validator("url")
    @classmethod
    def _encrypted(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
        if parts.username or not (local or (parts.scheme == "https" and parts.hostname)):
            raise ValueError("must be like https://parfocal.hospital.example")
        return f"{parts.scheme}://{parts.netloc}"

    @model_validator(mode="after")
    def _one_way_to_connect(self) -> Self:
        if self.url and self.store_url:
            raise ValueError("set PARFOCAL_URL or PARFOCAL_STORE_URL, but not both")
        if self.url and not self.token:
            raise ValueError("a URL needs a token; `parfocal users token` makes one")
        if not self.url and (self.broker_url is None) != (self.store_url is None):
            raise ValueError("set both PARFOCAL_BROKER_URL and PARFOCAL_STORE_URL, or neither")
        return self


def load_settings(**given: Any) -> Settings:
    """Read the environment's settings under those given. None overrides nothing; '' unsets."""
    chosen = {
        name: None if value == "" else value for name, value in given.items() if value is not None
    }
    try:
        return Settings(**chosen)
    except ValidationError as error:
        raise BadInput(f"bad setting: {explain(error)}") from None
