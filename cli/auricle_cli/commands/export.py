"""`auricle export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from auricle_cli import flags
from auricle_cli.console import say
from auricle_cli.extras import require


def export(
    file: Annotated[Path, Argument(exists=True, dir_okay=False, description="A task file.")],
    out: Annotated[Path | None, Option(dir_okay=False, description="Default: TASK.onnx.")] = None,
    backbone: flags.Backbones = None,
) -> None:
    """Write a task as one ONNX model, from samples to a label, that needs only ONNX Runtime."""
    from auricle.task.file import TaskFile

    require("export", "onnx", "onnxscript")
    task = TaskFile.from_bytes(file.read_bytes())
    manifest, out = task.manifest, out or Path(f"{task.manifest.task}.onnx")
    if out.exists() and out.samefile(file):
        raise BadParameter("--out is the task file itself. Give another name.")
    backbones = manifest.find_backbones(backbone)

    from auricle.onnx.model import to_onnx

    out.parent.mkdir(parents=True, exist_ok=True)
    size = out.write_bytes(to_onnx(task, backbones))
    rate = manifest.front_end.sample_rate
    say(f"Wrote {out} ({size / 1e6:.0f} MB). Give it one channel at {rate} Hz.")
