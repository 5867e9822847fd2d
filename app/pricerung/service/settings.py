"""The operator's settings, from PRICERUNG_* environment variables."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import psutil
from platformdirs import user_data_path
from pydantic import Field, IPvAnyNetwork, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pricerung.errors import InputError
from pricerung.options import describe_invalid

CGROUP = Path("/sys/fs/cgroup")


def _default_database() -> SecretStr:
    return SecretStr(f"sqlite:///{user_data_path('pricerung') / 'pricerung.db'}")


def _usable_cores() -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):  # No such cgroup, or its quota is "max".
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


def _half_the_memory_mb() -> int:
    """psutil reports the host's memory, also inside a container that may use less."""
    memory = psutil.virtual_memory().total
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):  # No such cgroup, or the limit is "max".
            memory = min(memory, int((CGROUP / limit).read_text()))
    return memory >> 21


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PRICERUNG_", env_ignore_empty=True)

    database_url: SecretStr = Field(default_factory=_default_database)
    api_key: SecretStr | None = Field(None, min_length=16)
    concurrency: int = Field(default_factory=_usable_cores, ge=1)
    queue_limit: int = Field(200, ge=1)
    job_memory_mb: int = Field(default_factory=_half_the_memory_mb, ge=1)
    webhook_networks: Annotated[list[IPvAnyNetwork], NoDecode] = []

    @field_validator("webhook_networks", mode="before")
    @classmethod
    def _split_commas(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value


@cache
def settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        raise InputError(
            describe_invalid(error.errors()), "Correct that PRICERUNG_* environment variable."
        ) from None
