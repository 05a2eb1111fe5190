"""Checkpoints from Hugging Face, kept in its cache, which checks nothing once it has a file."""

import hashlib
import logging
import os
from pathlib import Path

from auricle.errors import BadSetting
from auricle.model.checkpoint import PREPROCESSOR, WEIGHTS, Checkpoint

_log = logging.getLogger("auricle")
_SHA256_DIGITS, _SHA1_DIGITS = 64, 40
_LONGEST_WAIT_S = 24 * 3600


def download(name: str, *, again: bool = False) -> Checkpoint:
    """timm's models and Whisper need no owner. Unless `again`, a cached one needs no network."""
    import huggingface_hub as hub
    from huggingface_hub import constants

    # Proxies' guides set it to decades, which overflows a socket's wait. It beats any argument.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT_S)
    name = f"openai/{name}" if name.startswith("whisper-") else name.removeprefix("timm/")
    repository, files = f"timm/{name}", ["config.json", WEIGHTS]
    if "/" in name:
        repository, files = name, [*files, PREPROCESSOR]
    try:
        _forget_damaged_revision(repository)
        cached = [hub.try_to_load_from_cache(repository, file) for file in files]
        if not again and all(isinstance(path, str) for path in cached):
            return Checkpoint(name, Path(str(cached[0])).parent)
        _log.info("Downloading %s from Hugging Face. It is cached for next time.", repository)
        folder = hub.snapshot_download(repository, allow_patterns=files, force_download=again)
    except Exception as error:  # the hub raises what its HTTP and Xet clients raise, unwrapped
        problem = "is damaged in the cache" if again else "is not a folder"
        raise BadSetting(
            f"The backbone {name!r} {problem}, and could not be downloaded from Hugging Face. "
            "Check the name, the network and that HF_HUB_CACHE can be written and has space, or "
            f"pass --backbone FOLDER. ({error})"
        ) from error
    return Checkpoint(name, Path(folder))


def is_damaged(checkpoint: Checkpoint, *, weights: bool = True) -> bool:
    """Whether a downloaded file has changed. Without `weights`, only the small ones are read."""
    files = ["config.json", PREPROCESSOR, *([WEIGHTS] if weights else [])]
    return not all(_is_whole(checkpoint.folder / file) for file in files)


def _is_whole(link: Path) -> bool:
    """The cache links each file to one named by its SHA-256 if it is large, or else as in git."""
    if not (link.is_symlink() and link.exists()):
        return True
    expected = Path(os.readlink(link)).name
    if len(expected) == _SHA256_DIGITS:
        digest = hashlib.sha256()
    elif len(expected) == _SHA1_DIGITS:
        digest = hashlib.sha1(b"blob %d\0" % link.stat().st_size, usedforsecurity=False)
    else:
        return True
    with link.open("rb") as file:
        return hashlib.file_digest(file, lambda: digest).hexdigest() == expected


def _forget_damaged_revision(repository: str) -> None:
    """The hub replaces a revision's name that is wrong, but fails on one that is not text."""
    from huggingface_hub import constants, file_download

    folder = file_download.repo_folder_name(repo_id=repository, repo_type="model")
    revision = Path(constants.HF_HUB_CACHE, folder, "refs", "main")
    if revision.exists() and not revision.read_bytes().isalnum():
        revision.unlink()
