"""Holding the GitHub stand-in to GitHub's published OpenAPI description, as githubkit has it.

A request must be one that githubkit would make for that operation. A reply may have only fields that the schema has.
Those that it lacks and the schema requires are filled in, and then the whole must validate.
"""

import importlib
import types
import typing
from datetime import datetime
from functools import cache

from pydantic import BaseModel, TypeAdapter

_SAMPLES = {str: "x", int: 1, float: 1.0, bool: False, datetime: "2026-01-01T00:00:00Z"}


class _Recorder:
    config = types.SimpleNamespace(rest_api_validate_body=True)

    def request(self, method, url, **options):
        return types.SimpleNamespace(method=method, url=url, **options)


def conform(operation, request, names, body, reply):
    group, name = operation.split(".")
    module = importlib.import_module(f"githubkit_schemas.v2026_03_10.rest.{group}")
    recorder = _Recorder()
    call = getattr(getattr(module, f"{group.capitalize()}Client")(recorder), name)
    params = {("filter_" if key == "filter" else key): value for key, value in request.url.params.items()}
    made = call(**names, **params, **({"data": body} if body else {}))
    assert (made.method, made.url) == (request.method, request.url.path.removeprefix("/api/v3"))
    kind = getattr(made, "response_model", None)
    if kind is None:
        return reply
    filled = _filled(kind, reply)
    _adapter(kind).validate_python(filled)
    return filled


@cache
def _adapter(kind):
    return TypeAdapter(kind)


def _filled(kind, value):
    """`value`, with what `kind` requires and it lacks. With `...`, the least value of that kind."""
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return _filled(options[0], value)
    if origin in (typing.Union, types.UnionType):
        return _one_of(options, value)
    if origin is typing.Literal:
        return options[0] if value is ... else value
    if origin is list:
        return [] if value is ... else [_filled(options[0], item) for item in value]
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return _SAMPLES.get(kind) if value is ... else value
    given = {} if value is ... else value
    fields = {field.alias or name: field for name, field in kind.model_fields.items()}
    assert not given.keys() - fields.keys(), f"{kind.__name__} has no {given.keys() - fields.keys()}"
    wanted = (name for name, field in fields.items() if name in given or field.is_required())
    return {name: _filled(fields[name].annotation, given.get(name, ...)) for name in wanted}


def _one_of(options, value):
    if value is None or (value is ... and type(None) in options):
        return None
    errors = []
    for option in (option for option in options if option is not type(None) and "UNSET" not in repr(option)):
        try:
            _adapter(option).validate_python(filled := _filled(option, value))
            return filled
        except (AssertionError, AttributeError, TypeError, ValueError) as error:
            errors.append(str(error)[:200])
    raise AssertionError(f"{value} is none of its kinds: {errors}")
