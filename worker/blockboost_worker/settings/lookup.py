"""Where the look-up endpoint listens, and who may ask it."""

import ipaddress
from typing import Self

from pydantic import Field, SecretStr, model_validator

from blockboost_worker.settings.base import BaseSettings

_MIN_TOKEN_LENGTH = 16


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class LookupSettings(BaseSettings):
    lookup_port: int | None = Field(None, ge=1, le=65535, description="Answer POST /lookup on this port.")
    lookup_host: str = Field(
        "127.0.0.1", description="The address that look-ups listen on. Any but loopback needs --lookup-token."
    )
    lookup_token: SecretStr | None = Field(
        None, description="The bearer token that look-ups must send. Best set as BLOCKBOOST_LOOKUP_TOKEN."
    )

    @property
    def token(self) -> bytes:
        """Empty if there is none. A secret made from a file often ends in a line break."""
        return self.lookup_token.get_secret_value().strip().encode() if self.lookup_token else b""

    @model_validator(mode="after")
    def _check_exposure(self) -> Self:
        if self.lookup_token is not None and len(self.token) < _MIN_TOKEN_LENGTH:
            raise ValueError(f"--lookup-token needs at least {_MIN_TOKEN_LENGTH} characters")
        if self.lookup_port and not (self.token or is_loopback(self.lookup_host)):
            raise ValueError("look-ups show who is in the index, so off loopback they need --lookup-token")
        return self
