"""The options that several commands share."""

from typing import Annotated, Any

from typer import Option

from auricle import defaults
from auricle_server.settings import PREFIX, Settings


def setting(name: str, more: str = "") -> Any:
    """The option for one of the server's settings."""
    field = Settings.model_fields[name]
    switch = [f"--{name.replace('_', '-')}"] if field.default is False else []  # it needs no --no-
    return Option(*switch, envvar=PREFIX + name.upper(), help=f"{field.description}{more}")


Store = Annotated[str, setting("store")]
Backbone = Annotated[str, setting("backbone")]
BackboneOrUsual = Annotated[str | None, setting("backbone", " Default: the task file's, or ViT-B.")]
Device = Annotated[str, setting("device")]
Precision = Annotated[defaults.Precision, setting("precision")]
Url = Annotated[str, Option(envvar="AURICLE_URL", help="The server.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

Task = Annotated[str, Option(help="The task's ID.")]
UrlOrHere = Annotated[
    str | None, Option(envvar="AURICLE_URL", help="A server. Default: run in this process.")
]
TopK = Annotated[int, Option(min=1, help="Predictions in the JSON.")]
Version = Annotated[int | None, Option(min=1, help="Default: the live one.")]
Channel = Annotated[int | None, Option(min=0, help="From 0. Default: a mix.")]
Threshold = Annotated[
    list[str] | None, Option(help="0.7 for every label, or dog:0.7 for one. Repeatable.")
]
KeepSteady = Annotated[bool, Option("--keep-steady", help="Label the steady floor too.")]
