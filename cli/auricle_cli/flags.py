"""The options that several commands share."""

import os
from typing import Annotated, Any, cast

from typer import Context, Option

from auricle import defaults
from auricle.api.operating_point import ABOUT, EventOptions, EventRequest
from auricle_server.settings import PREFIX, Settings, split_backbones


def setting(name: str, more: str = "") -> Any:
    """The option for one of the server's settings."""
    field = Settings.model_fields[name]
    switch = [f"--{name.replace('_', '-')}"] if field.default is False else []  # it needs no --no-
    return Option(*switch, envvar=PREFIX + name.upper(), description=f"{field.description}{more}")


def _backbones() -> Any:
    """Typer would split the variable at spaces, which a folder's name may have."""
    variable, about = f"{PREFIX}BACKBONE", Settings.model_fields["backbone"].description
    return Option(
        callback=lambda names: split_backbones(names or os.environ.get(variable)),
        description=f"{about} Repeatable. The built-in ones need no naming. Variable: {variable}.",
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
Threads = Annotated[int | None, setting("threads")]
Url = Annotated[str, Option(envvar="AURICLE_URL", description="The server.")]
Json = Annotated[bool, Option("--json", description="Print JSON.")]

Task = Annotated[str, Option(description="A task's ID, or a task file.")]
UrlOrHere = Annotated[
    str | None, Option(envvar="AURICLE_URL", description="A server. Default: run in this process.")
]
TopK = Annotated[int, Option(ge=1, description="How many predictions the JSON lists.")]
Version = Annotated[int | None, Option(ge=1, description="Default: the live one.")]
Channel = Annotated[
    int | None, Option(ge=0, description="The channel to use, from 0. Default: a mix.")
]
Threshold = Annotated[
    list[str] | None, Option(description="0.7 for every label, or dog:0.7 for one. Repeatable.")
]
MaxGap = Annotated[float | None, Option(metavar="SECONDS", description=ABOUT["max_gap_s"])]
MinDuration = Annotated[
    float | None, Option(metavar="SECONDS", description=ABOUT["min_duration_s"])
]
MinWindows = Annotated[int | None, Option(description=ABOUT["min_windows"])]
EdgeDb = Annotated[float | None, Option(description=ABOUT["edge_db"])]
KeepSteady = Annotated[bool | None, Option(description=ABOUT["keep_steady"])]
KeepUncertain = Annotated[bool, Option("--keep-uncertain", description=ABOUT["keep_uncertain"])]


def event_options(context: Context) -> EventOptions:
    """What the command's flags for events say, once it is checked."""
    flags = {
        "max_gap_s": "max_gap",
        "min_duration_s": "min_duration",
        "min_windows": "min_windows",
        "edge_db": "edge_db",
        "keep_steady": "keep_steady",
        "keep_uncertain": "keep_uncertain",
    }
    given = {name: context.params[flag] for name, flag in flags.items() if flag in context.params}
    EventRequest.of(options := cast(EventOptions, given))
    return options
