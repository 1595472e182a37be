"""What a handler finds from its request: the server's models, the one in the path, and the query's options."""

from typing import TypeVar

import msgspec
from starlette.requests import HTTPConnection, Request

from loftline.errors import InputError
from loftline_service.hosting.hosted import Hosted
from loftline_service.hosting.registry import Registry

Query = TypeVar("Query", bound=msgspec.Struct)


def registry_of(connection: HTTPConnection) -> Registry:
    registry: Registry = connection.scope["app"].state.registry
    return registry


def hosted_of(connection: HTTPConnection) -> Hosted:
    return registry_of(connection).get(connection.scope["path_params"]["name"])


def options(request: Request, kind: type[Query]) -> Query:
    """The query string, converted. A misspelt key is an error: `?wiat=true` must not return early."""
    given, keys = {}, kind.__struct_fields__
    for key, text in request.query_params.multi_items():
        if key not in keys or key in given:
            fault = "twice" if key in given else "but it is no option"
            raise InputError(f"the query has {key!r:.80} {fault}; it takes {', '.join(keys)}")
        given[key] = text
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the query: {error}; it takes {', '.join(keys)}") from error
