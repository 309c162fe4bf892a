"""The API's description, generated from the types that the routes use."""

import functools
import inspect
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
        "paths": {route.path: {route.method.lower(): _operation(route)} for route in ROUTES},
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{}, {"token": []}],
    }


def _operation(route: Route) -> dict[str, Any]:
    problem = _content(schema.Problem, "application/problem+json")
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "summary": inspect.getdoc(route.handler),
        "parameters": _parameters(route),
        "responses": {
            "200": {"description": "The answer.", **_content(route.types["return"])},
            **{status: {"description": text, **problem} for status, text in _PROBLEMS.items()},
        },
    }
    if "body" in route.types:
        operation["requestBody"] = {"required": True, **_content(route.types["body"])}
    return operation


def _content(kind: type, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}}


def _parameters(route: Route) -> list[dict[str, Any]]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in ("stream", "key")
        if name in route.types
    ]
    for field in msgspec.structs.fields(route.types["query"]) if "query" in route.types else ():
        described = msgspec.json.schema(field.type)
        described = described.get("anyOf", [described])[0]  # a query has no null; it is left out
        if not field.required and field.default is not None:
            described["default"] = field.default
        parameters.append(
            {"name": field.name, "in": "query", "required": field.required, "schema": described}
        )
    return parameters
