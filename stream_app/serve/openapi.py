"""The API's description, generated from the types that the routes use."""

import functools
import inspect
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import msgspec

from stream_app.serve import schema
from stream_app.serve.routes import ROUTES, Route
from stream_app.state.answers import Estimate

_REFERENCE = "#/components/schemas/{name}"
_PROBLEMS = {
    "400": "The request cannot be read.",
    "401": "The token is missing or wrong.",
    "403": "The worker has no token and was reached by a name that is not its own.",
    "404": "There is no such stream.",
    "413": "The body is too large.",
    "422": "A parameter is wrong or out of range.",
    "503": "The state is moving between workers. Retry after `Retry-After` seconds.",
}
_HEADERS = {
    "401": {"WWW-Authenticate": {"required": True, "schema": {"type": "string"}}},
    "503": {"Retry-After": {"required": True, "schema": {"type": "integer"}}},
}
_PATH_PARAMETERS = {
    "stream": "A stream's name, as in the configuration.",
    "key": "Percent-encoded, `/` included.",
}


def estimate_schema() -> dict[str, Any]:
    """The JSON Schema of a record's value on the estimates topic."""
    _, components = msgspec.json.schema_components([Estimate])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **components["Estimate"]}


@functools.cache
def document() -> dict[str, Any]:
    kinds = {route.types.get(part) for route in ROUTES for part in ("body", "return")} - {None}
    named = sorted({*kinds, schema.Problem, Estimate}, key=str)
    _, components = msgspec.json.schema_components(named, ref_template=_REFERENCE)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "dirichlet-stream",
            "version": version("dirichlet-stream"),
            "description": "Any worker answers for any key. `Estimate` describes the records of "
            "the estimates topic.",
        },
        "servers": [{"url": ".", "description": "The worker that served this document."}],
        "paths": {route.path: {route.method.lower(): _operation(route)} for route in ROUTES}
        | _monitoring(),
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{}, {"token": []}],
    }


def _monitoring() -> dict[str, Any]:
    def get(name: str, summary: str, content: object, *problems: str) -> dict[str, Any]:
        responses = {"200": {"description": "The answer.", "content": content}}
        operation = {"operationId": name, "summary": summary}
        public: dict[str, Any] = {} if "401" in problems else {"security": []}
        return {"get": {**operation, **public, "responses": responses | _problems(problems)}}

    status = {"application/json": {"schema": msgspec.json.schema(dict[str, str])}}
    text = {"text/plain": {"schema": {"type": "string"}}}
    return {
        "/healthz": get("alive", "The worker is running.", status),
        "/readyz": get("ready", "The worker has recovered and is serving.", status, "503"),
        "/metrics": get("metrics", "This worker's metrics, for Prometheus.", text, "401", "403"),
    }


def _problems(statuses: Iterable[str]) -> dict[str, Any]:
    content = _content(schema.Problem, "application/problem+json")
    return {
        status: {"description": _PROBLEMS[status], "headers": _HEADERS.get(status, {}), **content}
        for status in statuses
    }


def _operation(route: Route) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "summary": inspect.getdoc(route.handler),
        "parameters": _parameters(route),
        "responses": {
            "200": {"description": "The answer.", **_content(route.types["return"])},
            **_problems(status for status in _PROBLEMS if status != "413" or "body" in route.types),
        },
    }
    if "body" in route.types:
        operation["requestBody"] = {"required": True, **_content(route.types["body"])}
    return operation


def _content(kind: type, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}}


def _parameters(route: Route) -> list[dict[str, Any]]:
    parameters = [
        _parameter(name, "path", True, {"type": "string", "minLength": 1, "description": text})
        for name, text in _PATH_PARAMETERS.items()
        if name in route.types
    ]
    for field in msgspec.structs.fields(route.types["query"]) if "query" in route.types else ():
        described = msgspec.json.schema(field.type)
        described = described.get("anyOf", [described])[0]  # a query has no null; it is left out
        if not field.required and field.default is not None:
            described["default"] = field.default
        parameters.append(_parameter(field.name, "query", field.required, described))
    return parameters


def _parameter(name: str, place: str, required: bool, described: dict[str, Any]) -> dict[str, Any]:
    text = described.pop("description")  # viewers show a parameter's own, and not its schema's
    return {
        "name": name,
        "in": place,
        "required": required,
        "description": text,
        "schema": described,
    }
