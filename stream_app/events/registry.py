"""A client for the Schema Registry."""

import base64
import http.client
import ssl
import time
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import msgspec

from stream_app.config import Kafka

_TIMEOUT_SECONDS = 10
_PAUSE_AFTER_MISS = 0.05
_PAGE = 1000
_MAX_ANSWER_BYTES = 64 << 20
_NOT_FOUND = {40401, 40402, 40403}  # the registry's codes for a subject, a version and a schema


class RegistryUnavailable(Exception):
    """The registry gave no answer, so the records can be neither counted nor rejected yet."""


class Reference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct):
    text: str = msgspec.field(name="schema")
    kind: str = msgspec.field(name="schemaType", default="AVRO")
    references: list[Reference] | None = None


class _Listed(msgspec.Struct):
    id: int


class _Error(msgspec.Struct):
    error_code: int


class Registry:
    """Blocking. Follows no redirect, so the credentials go to the configured host alone."""

    def __init__(self, kafka: Kafka) -> None:
        self._url = url = urlsplit(kafka.schema_registry or "")
        self._host = url.netloc.rpartition("@")[2]
        self._ca_file = kafka.schema_registry_ca_file
        self._headers = {"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        self._quiet_until = 0.0
        user = kafka.schema_registry_username or unquote(url.username or "")
        password = kafka.schema_registry_password or unquote(url.password or "")
        if user or password:
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {token}"

    def schema(self, schema_id: int) -> Schema | None:
        """None if the registry says it has no such schema."""
        return self._schema(f"/schemas/ids/{schema_id}?")

    def referenced(self, schema: Schema) -> dict[str, Schema]:
        """All that a schema refers to, by name, each after those it refers to itself."""
        found: dict[str, Schema] = {}
        asked: set[Reference] = set()

        def visit(user: Schema) -> None:
            for reference in user.references or ():
                if reference not in asked:
                    asked.add(reference)
                    subject = quote(reference.subject, safe="")
                    path = f"/subjects/{subject}/versions/{reference.version}?deleted=true&"
                    if used := self._schema(path):
                        visit(used)
                        found[reference.name] = used

        visit(schema)
        return found

    def all_ids(self) -> set[int] | None:
        """None if this registry does not list its schemas, or not for this user."""
        ids: set[int] = set()
        offset, last = 0, None
        try:
            while True:
                path = f"/schemas?deleted=true&offset={offset}&limit={_PAGE}"
                page = self._get(path, list[_Listed])
                if not page or page == last:
                    self._quiet_until = time.monotonic() + _PAUSE_AFTER_MISS
                    return ids or None
                ids.update(entry.id for entry in page)
                offset, last = offset + len(page), page
        except RegistryUnavailable:
            return None

    def _schema(self, path: str) -> Schema | None:
        schema: Schema | None = self._get(path.rstrip("?&"), Schema)
        if schema and schema.kind == "PROTOBUF":  # as a compiled descriptor, not as source
            schema = self._get(f"{path}format=serialized", Schema)
        return schema

    def _get(self, path: str, kind: Any) -> Any:
        time.sleep(max(0, self._quiet_until - time.monotonic()))
        status, body = self._request(path)
        try:
            if status == 200:
                return msgspec.json.decode(body, type=kind)
            # A bare 404 comes from a wrong URL or a proxy, and says nothing about the schema.
            if status == 404 and msgspec.json.decode(body, type=_Error).error_code in _NOT_FOUND:
                self._quiet_until = time.monotonic() + _PAUSE_AFTER_MISS
                return None
        except ValueError:
            pass
        setting = "schema_registry_username and _password" if status in (401, 403) else None
        raise RegistryUnavailable(
            f"The Schema Registry at {self._host} answered HTTP {status} with no schema. "
            f"Check kafka.{setting or 'schema_registry'}."
        )

    def _request(self, path: str) -> tuple[int, bytes]:
        connection: http.client.HTTPConnection | None = None
        try:
            if self._url.scheme == "https":
                context = ssl.create_default_context(cafile=self._ca_file)
                connection = http.client.HTTPSConnection(
                    self._host, timeout=_TIMEOUT_SECONDS, context=context
                )
            else:
                connection = http.client.HTTPConnection(self._host, timeout=_TIMEOUT_SECONDS)
            connection.request("GET", self._url.path.rstrip("/") + path, headers=self._headers)
            response = connection.getresponse()
            return response.status, response.read(_MAX_ANSWER_BYTES)
        except (OSError, ValueError, http.client.HTTPException) as error:
            setting = "schema_registry" + "_ca_file" * isinstance(error, ssl.SSLError)
            raise RegistryUnavailable(
                f"Cannot reach the Schema Registry at {self._host}: {error}. Check kafka.{setting}."
            ) from None
        finally:
            if connection:
                connection.close()
