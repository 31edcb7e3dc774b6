"""Turns storage options, as fsspec spells them, into what the program understands."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Location = str | os.PathLike[str]
StorageOptions = Mapping[str, Any] | None

LOCAL = "local://"
VARIABLES = {
    "key": "AWS_ACCESS_KEY_ID",
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "profile": "AWS_PROFILE",
    "region": "AWS_REGION",
    "region_name": "AWS_REGION",
    "project": "GOOGLE_CLOUD_PROJECT",
    "tenant_id": "AZURE_TENANT_ID",
    "client_id": "AZURE_CLIENT_ID",
    "client_secret": "AZURE_CLIENT_SECRET",
    "account_name": "AZURE_STORAGE_ACCOUNT",
    "account_key": "AZURE_STORAGE_KEY",
    "sas_token": "AZURE_STORAGE_SAS_TOKEN",
    "connection_string": "AZURE_STORAGE_CONNECTION_STRING",
}
AZURE_SECRETS = (
    "AZURE_STORAGE_CONNECTION_STRING",
    "AZURE_STORAGE_KEY",
    "AZURE_STORAGE_ACCOUNT_KEY",
    "AZURE_STORAGE_SAS_TOKEN",
)
FLAGS = ("absent_status", "cache_dir", "cache_dir_size", "cache_size", "requester_pays", "timeout")
OTHERS = ("anon", "anonymous", "credentials", "endpoint", "endpoint_url", "headers", "token")


def locate(location: Location) -> str:
    """Returns a location that means the same in a worker's directory."""
    text = os.fspath(location).removeprefix(LOCAL)
    if not text:
        raise ValueError("the location is empty")
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


def flags(**options: Any) -> list[str]:
    """Spells keyword arguments as flags. A sequence of numbers is a shape, and a mapping gives NAME=VALUE."""
    spelled = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            spelled.append(flag)
        elif value is not None and value is not False:
            spelled += [f"{flag}={text}" for text in _values(value)]
    return spelled


def _values(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}={text}" for name, each in value.items() for text in _values(each)]
    if isinstance(value, slice):
        if value.step not in (None, 1):
            raise ValueError(f"{value} has a step, which zarrfs cannot take")
        return [":".join("" if bound is None else str(bound) for bound in (value.start, value.stop))]
    if isinstance(value, str) or not hasattr(value, "__iter__"):
        return [str(value)]
    items = list(value)
    return items if all(isinstance(item, str) for item in items) else [",".join(map(str, items))]


@dataclass(repr=False)  # it holds secrets
class Storage:
    """How to reach some locations. It is made on the driver and pickled to the workers."""

    environment: dict[str, str] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)
    google_credentials: str | None = None

    @classmethod
    def of(cls, options: StorageOptions, *locations: str) -> "Storage":
        given = dict(options or {})
        given = {**given.pop("client_kwargs", {}), **given}
        schemes = {location.partition("://")[0].lower() for location in locations}
        storage = cls()
        for name, value in given.items():
            if value is not None:
                storage._set(name, value, schemes)
        if "AWS_ACCESS_KEY_ID" in storage.environment:  # a worker's own settings belong to other keys
            storage.environment = {"AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", **storage.environment}
        if not storage.environment.keys().isdisjoint({*AZURE_SECRETS, "AZURE_CLIENT_SECRET"}):
            storage.environment = {**dict.fromkeys(AZURE_SECRETS, ""), **storage.environment}
        elif "AZURE_STORAGE_ACCOUNT" in storage.environment:  # a worker's connection string would replace it
            storage.environment["AZURE_STORAGE_CONNECTION_STRING"] = ""
        return storage

    def _set(self, name: str, value: Any, schemes: set[str]) -> None:
        on_google = "s3" not in schemes and not schemes.isdisjoint({"gs", "gcs"})
        if name in VARIABLES:
            self.environment[VARIABLES[name]] = str(value)
        elif name == "absent_status":
            self.arguments += flags(
                absent_status=[str(each) for each in ([value] if isinstance(value, int) else value)]
            )
        elif name in FLAGS:
            self.arguments += flags(**{name: value})
        elif name in ("anon", "anonymous"):
            self.arguments += flags(anonymous=bool(value))
        elif name == "headers":
            self.arguments += flags(header=[f"{header}: {text}" for header, text in value.items()])
        elif name in ("endpoint", "endpoint_url"):
            variables = ["STORAGE_EMULATOR_HOST"] if on_google else ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"]
            self.environment.update(dict.fromkeys(variables, value))
        elif name == "token" and not on_google:
            self.environment["AWS_SESSION_TOKEN"] = value
        elif name == "token" and value in ("anon", "google_default"):
            self.arguments += flags(anonymous=value == "anon")
        elif name in ("token", "credentials"):
            self.google_credentials = _read_credentials(name, value)
        else:
            known = ", ".join(sorted([*VARIABLES, *FLAGS, *OTHERS]))
            raise ValueError(f"there is no storage option {name!r}; the options are {known}")


def _read_credentials(name: str, value: Mapping[str, Any] | Location) -> str:
    if isinstance(value, Mapping):
        return json.dumps(dict(value))
    try:
        return Path(value).expanduser().read_text("utf-8-sig")
    except OSError as error:  # whose message would quote what may be a secret
        reason = error.strerror
    raise ValueError(f"the storage option {name!r} must be a Google key file or its contents as a dict: {reason}")
