"""`auricle keys`: who may call a running server."""

from typing import Annotated

from typer import Argument, Option, Typer

import auricle
from auricle import defaults
from auricle_cli import flags
from auricle_cli.console import say, say_json, table, warn

app = Typer(description="Add, list and revoke a server's keys.", no_args_is_help=True)

Name = Annotated[str, Argument(description="What the logs call the key.")]


@app.command()
def add(
    name: Name,
    namespace: Annotated[
        str, Option(description="Its tasks: a namespace, '' for those with none, or '*' for all.")
    ],
    scope: Annotated[
        list[str],
        Option(description="classify, download, publish or metrics. Repeat it for several."),
    ],
    url: flags.Url = defaults.URL,
) -> None:
    """Print a new key. From the first one on, every request needs a key."""
    say(auricle.Client(url).add_key(name, namespace, scope).key)
    warn("Keep this key: it cannot be shown again. Every request to this store now needs a key.")


@app.command("list")
def list_keys(url: flags.Url = defaults.URL, as_json: flags.Json = False) -> None:
    """Every key, revoked ones too."""
    keys = auricle.Client(url).keys()
    if as_json:
        say_json({"keys": [key.model_dump(mode="json") for key in keys]})
        return
    rows = (
        (
            k.name,
            k.namespace,
            ",".join(k.scopes),
            f"{k.added_at:%F}",
            "revoked" * bool(k.revoked_at),
        )
        for k in keys
    )
    table(("name", "namespace", "scopes", "added", ""), rows)


@app.command()
def revoke(name: Name, url: flags.Url = defaults.URL) -> None:
    """Refuse a key from now on. Keys stay on, even if it was the last."""
    auricle.Client(url).revoke_key(name)
    say(f"{name} is revoked")
