"""Lets pydantic, and so FastAPI, turn results into JSON. Only pydantic calls this, so it need not be installed."""

from abc import abstractmethod
from functools import cache
from typing import Any


class Encodable:
    """A base for a class whose JSON is its `as_dict()`."""

    __slots__ = ()

    @abstractmethod
    def as_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON."""

    @classmethod
    @abstractmethod
    def _json_types(cls) -> dict[str, Any]:
        """The type of each value of `as_dict()`."""

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, handler: Any) -> Any:
        # pydantic asks for this where the class stands in an annotation.
        from pydantic_core import core_schema

        types = cls._json_types().items()
        fields = {name: core_schema.typed_dict_field(handler.generate_schema(each)) for name, each in types}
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


@cache
def _serializer() -> Any:
    from pydantic_core import SchemaSerializer, core_schema

    as_dict = core_schema.plain_serializer_function_ser_schema(lambda value: value.as_dict())
    return SchemaSerializer(core_schema.any_schema(serialization=as_dict))
