"""`auricle serve`."""

from inspect import Parameter, Signature
from typing import Annotated, Any

from auricle_cli.flags import Backbones, setting
from auricle_server.settings import Settings, read_settings


def serve(**flags: Any) -> None:
    """Serve the store's tasks over HTTP."""
    from auricle_server import app

    app.serve(read_settings(**flags))


# typer makes the flags from this.
serve.__signature__ = Signature(  # type: ignore[attr-defined]
    [
        Parameter(
            name,
            Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Backbones
            if name == "backbone"
            else Annotated[field.annotation, setting(name)],
        )
        for name, field in Settings.model_fields.items()
        if field.repr
    ]
)
