import dataclasses
from copy import copy
from functools import partial


class ValidationError(ValueError):
    pass


class Meta:
    def __init__(self, **limits):
        pass


class Struct:
    def __init_subclass__(cls, frozen=False, kw_only=False, eq=True, **options):
        for name, default in list(vars(cls).items()):
            if name in cls.__annotations__ and isinstance(default, dict | list):
                setattr(cls, name, dataclasses.field(default_factory=partial(copy, default)))
        dataclasses.dataclass(cls, frozen=frozen, kw_only=kw_only, eq=eq)
        cls.__struct_fields__ = tuple(field.name for field in dataclasses.fields(cls))


def to_builtins(data, enc_hook=None):
    return data


def convert(data, table):
    types = table.__annotations__
    return table(**{key: tuple(value) if "tuple" in str(types[key]) else value for key, value in data.items()})
