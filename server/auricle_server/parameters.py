"""The query parameters that several audio routes take."""

from typing import Annotated

from fastapi import Query

TopK = Annotated[int, Query(ge=1)]
Version = Annotated[int | None, Query(ge=1, description="Default: the live one")]
Channel = Annotated[int | None, Query(ge=0, description="From 0. Default: a mix")]
Threshold = Annotated[
    list[str] | None, Query(description="0.7 for every label, or dog:0.7 for one. Repeatable")
]
KeepSteady = Annotated[bool, Query(description="Label the recording's steady floor too")]
