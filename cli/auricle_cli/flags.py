"""The options that several commands share."""

from typing import Annotated

from typer import Option

from auricle import defaults

Store = Annotated[str, Option(envvar="AURICLE_STORE", help="A folder, or s3://BUCKET/PREFIX.")]
_BACKBONE = "A timm ViT, by name or folder."
Backbone = Annotated[str, Option(envvar="AURICLE_BACKBONE", help=_BACKBONE)]
BackboneOrUsual = Annotated[
    str | None,
    Option(envvar="AURICLE_BACKBONE", help=f"{_BACKBONE} Default: the task file's, or ViT-B."),
]
Device = Annotated[str, Option(envvar="AURICLE_DEVICE", help="auto, cpu, cuda or cuda:N.")]
Precision = Annotated[
    defaults.Precision,
    Option(envvar="AURICLE_PRECISION", help="auto takes the fastest that the device gets right."),
]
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
