"""What the console's page sends on its socket. `static/connection.js` is the other end.

First comes `Start`, and then the file as binary messages. Each is answered with `{"id": 0}`.
Then come jobs, which run side by side. A job's reply is `{"id", "result"}` or `{"id", "error"}`,
or else binary: the ID as a little-endian uint32, and the bytes. `{"id", "progress"}` may come
before it. An error with the ID 0 ends the session.
"""

from typing import Annotated, Literal

from pydantic import Field, RootModel

from auricle.api.schema import Closed
from auricle.viewer.tiles import MAX_LEVEL


class Signed(Closed):
    """A browser cannot set a socket's headers, and the user may change the key at any time."""

    key: str = Field(default="", repr=False)


class Start(Signed):
    size: int = Field(ge=0)


class _Job(Signed):
    id: int = Field(ge=1, lt=2**32)


class About(_Job):
    """Decodes the whole recording, for its duration and its overview. Tiles and sound need it."""

    job: Literal["about"]


class Tile(_Job):
    job: Literal["tile"]
    level: int = Field(ge=0, le=MAX_LEVEL)
    index: int = Field(ge=0, lt=2**32)


class Sound(_Job):
    job: Literal["sound"]
    index: int = Field(ge=0, lt=2**32)


class Analysis(_Job):
    job: Literal["classify", "detect"]
    task: str
    version: int = Field(ge=1)
    keep_uncertain: bool = False


class Cancel(_Job):
    """Has the ID of the job to end, and no reply of its own."""

    job: Literal["cancel"]


Job = About | Tile | Sound | Analysis


class Message(RootModel[Annotated[Job | Cancel, Field(discriminator="job")]]):
    pass
