"""The options that several commands share."""

import os
from typing import Annotated, Any

from typer import Option

from auricle import defaults
from auricle_server.settings import PREFIX, Settings, split_backbones


def setting(name: str, more: str = "") -> Any:
    """The option for one of the server's settings."""
    field = Settings.model_fields[name]
    switch = [f"--{name.replace('_', '-')}"] if field.default is False else []  # it needs no --no-
    return Option(*switch, envvar=PREFIX + name.upper(), help=f"{field.description}{more}")


def _backbones() -> Any:
    """Typer would split the variable at spaces, which a folder's name may have."""
    variable, about = f"{PREFIX}BACKBONE", Settings.model_fields["backbone"].description
    return Option(
        callback=lambda names: split_backbones(names or os.environ.get(variable)),
        help=f"{about} Repeatable. The built-in ones need no naming. Variable: {variable}.",
        metavar="<str>",
        show_default=False,
    )


Store = Annotated[str, setting("store")]
Backbones = Annotated[list[str] | None, _backbones()]
BackboneOrUsual = Annotated[
    str | None, setting("backbone", " Default: the task file's, or chosen from the clips.")
]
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
