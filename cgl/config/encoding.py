"""The value of `--encoding`."""

from typing import Annotated

from pydantic import AfterValidator


def _validate_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError as error:
        raise ValueError(f"{name!r} is not a text encoding, such as cp1252") from error
    return name


EncodingName = Annotated[str, AfterValidator(_validate_encoding)]
