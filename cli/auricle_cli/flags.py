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
