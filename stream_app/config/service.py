"""The settings outside `streams`: Kafka, HTTP, metrics and logs."""

import ipaddress
import os
import re
import socket
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from stream_app.config.reading import ConfigError, seconds

_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+):(\d{1,5})")


def split_address(address: str, setting: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(address.strip())
    if not match or not 0 < int(match[2]) < 65_536:
        raise ConfigError(f"{setting}: expected HOST:PORT, such as localhost:9092 or [::1]:6066.")
    return match[1].strip("[]"), int(match[2])


def _check_url(url: str | None, setting: str) -> None:
    if url is not None and not re.fullmatch(r"https?://[^\s/]+(/\S*)?", url):
        raise ConfigError(f"{setting}: expected a URL that starts with http:// or https://.")


class _Guarded(Struct, frozen=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # holds secrets


class Kafka(_Guarded, frozen=True, kw_only=True):
    brokers: str | list[str] = "localhost:9092"
    partitions: Annotated[int, Meta(ge=1, le=1024)] | None = None  # 16 for a new stream
    replication_factor: Annotated[int, Meta(ge=1)] | None = None
    session_timeout: str = "10s"
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    sasl_username: str | None = None
    sasl_password: str | None = None
    ssl_ca_file: str | None = None
    ssl_cert_file: str | None = None
    ssl_key_file: str | None = None
    schema_registry: str | None = None
    schema_registry_username: str | None = None
    schema_registry_password: str | None = None
    schema_registry_ca_file: str | None = None

    def __post_init__(self) -> None:
        for server in self.servers or [""]:
            split_address(server, "kafka.brokers")
        if not 1 <= self.session_seconds <= 1800:
            raise ConfigError('kafka.session_timeout: must be from "1s" to "30m".')
        _check_url(self.schema_registry, "kafka.schema_registry")
        for setting in ("sasl_username", "sasl_password"):
            if self.uses_sasl and getattr(self, setting) is None:
                raise ConfigError(f"kafka.{setting}: missing, and {self.protocol} needs it.")
            if not self.uses_sasl and getattr(self, setting) is not None:
                raise ConfigError(f"kafka.{setting}: {self.protocol} sends none. Use SASL_SSL.")
        for setting in ("ssl_ca_file", "ssl_cert_file", "ssl_key_file"):
            if not self.uses_tls and getattr(self, setting) is not None:
                raise ConfigError(f"kafka.{setting}: {self.protocol} has no TLS to use it for.")
        if (self.ssl_cert_file is None) != (self.ssl_key_file is None):
            raise ConfigError("kafka.ssl_cert_file and kafka.ssl_key_file: set both or neither.")

    def check_files(self) -> None:
        for setting in self.__struct_fields__:
            path = getattr(self, setting)
            if setting.endswith("_file") and path and not os.access(path, os.R_OK):
                raise ConfigError(f"kafka.{setting}: cannot read {path}.")

    @property
    def servers(self) -> list[str]:
        listed = self.brokers.split(",") if isinstance(self.brokers, str) else self.brokers
        return [server.strip() for server in listed if server.strip()]

    @property
    def session_seconds(self) -> float:
        return seconds(self.session_timeout, "kafka.session_timeout")

    @property
    def protocol(self) -> str:
        """Credentials imply TLS, unless the user wrote another protocol."""
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_username or self.sasl_password:
            return "SASL_SSL"
        return "SSL" if self.ssl_ca_file or self.ssl_cert_file else "PLAINTEXT"

    @property
    def uses_sasl(self) -> bool:
        return self.protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.protocol.endswith("SSL")


class Http(_Guarded, frozen=True, kw_only=True):
    listen: str = "127.0.0.1:6066"
    advertise: str | None = None
    token: str | None = None
    allow_unauthenticated: bool = False

    def __post_init__(self) -> None:
        split_address(self.listen, "http.listen")
        if self.token is not None and not re.fullmatch("[!-~]+", self.token):
            raise ConfigError("http.token: expected printable ASCII characters and no spaces.")
        _check_url(self.advertise, "http.advertise")
        if self.advertise and "@" in urlsplit(self.advertise).netloc:
            raise ConfigError("http.advertise: holds a password. Workers use http.token.")

    def check_exposure(self) -> None:
        """Refuse to serve data beyond this machine with no token, unless told to."""
        host, _ = self.address
        try:
            loopback = ipaddress.ip_address(host).is_loopback
        except ValueError:
            loopback = host == "localhost"
        if not (loopback or self.token or self.allow_unauthenticated):
            raise ConfigError(
                f"http.listen: {self.listen} lets other machines read every posterior. "
                "Set http.token, or http.allow_unauthenticated = true."
            )

    @property
    def address(self) -> tuple[str, int]:
        return split_address(self.listen, "http.listen")

    @property
    def url(self) -> str:
        """Where other workers reach this one."""
        if self.advertise:
            return self.advertise.rstrip("/")
        host, port = self.address
        if host in ("0.0.0.0", "::"):
            try:
                host = socket.gethostbyname(socket.gethostname())
            except OSError:
                raise ConfigError(
                    "http.advertise: set it; this host's name has no address."
                ) from None
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Metrics(Struct, frozen=True):
    keys: Annotated[int, Meta(ge=0, le=10_000)] = 100


class Logging(Struct, frozen=True):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"
