"""Turns answers into JSON, so that a FastAPI route may return them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass
from functools import cache
from typing import Any

from aioglob._model.text import encodable


class Encodable:
    """A base class that makes pydantic and FastAPI encode an object as its `as_dict()`.

    pydantic need not be installed, since it is imported only in hooks that pydantic itself calls.
    """

    __slots__ = ()

    @classmethod
    @abstractmethod
    def _json_types(cls) -> dict[str, Any]:
        """Return the name of each field of `as_dict()`, with the type of its value."""

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as a dict that is ready for JSON. A byte that is not UTF-8 is escaped, as in `\\xff`."""
        return {name: json_value(getattr(self, name)) for name in self._json_types()}

    def __repr__(self) -> str:
        fields = [f"{name}={getattr(self, name)!r}" for name in self._json_types()]
        return f"{type(self).__name__}({', '.join(fields)})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, handler: Any) -> Any:
        # pydantic asks for this where the class stands in an annotation.
        from pydantic_core import core_schema

        fields = {
            name: core_schema.typed_dict_field(handler.generate_schema(field_type))
            for name, field_type in cls._json_types().items()
        }
        as_dict = core_schema.plain_serializer_function_ser_schema(cls.as_dict)
        return core_schema.json_or_python_schema(
            core_schema.typed_dict_schema(fields),
            core_schema.is_instance_schema(cls),
            serialization=as_dict,
            ref=f"aioglob.{cls.__name__}",
        )

    @property
    def __pydantic_serializer__(self) -> Any:
        # pydantic asks for this where no annotation tells it the class, as inside a plain dict.
        return _serializer()

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        # FastAPI, like many encoders, turns an object that it does not know into `vars(object)`.
        return self.as_dict()


@cache
def _serializer() -> Any:
    from pydantic_core import SchemaSerializer, core_schema

    as_dict = core_schema.plain_serializer_function_ser_schema(lambda value: value.as_dict())
    return SchemaSerializer(core_schema.any_schema(serialization=as_dict))


def json_value(value: Any) -> Any:
    """Convert the value of a field, and all that it holds, to types that JSON has."""
    if isinstance(value, Encodable):
        return value.as_dict()
    if isinstance(value, str):
        return encodable(value)
    if is_dataclass(value) and not isinstance(value, type):
        return json_value(asdict(value))
    if isinstance(value, dict):
        return {encodable(key): json_value(item) for key, item in value.items()}
    if isinstance(value, Sequence):
        return [json_value(item) for item in value]
    return value
