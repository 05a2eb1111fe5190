"""Every error that auricle raises on purpose. Each has a stable code, which the API returns."""


class AuricleError(Exception):
    code = "error"


class BadRequest(AuricleError):
    code = "bad_request"


class BadAudio(AuricleError):
    code = "bad_audio"


class BadTaskFile(AuricleError):
    code = "bad_task_file"


class BadData(AuricleError):
    """A data set that cannot be trained or evaluated on."""

    code = "bad_data"


class BadSetting(AuricleError):
    """A backbone, device, precision or store that cannot be used."""

    code = "bad_setting"


class NotFound(AuricleError):
    code = "not_found"


class Unauthorized(AuricleError):
    code = "unauthorized"


class Forbidden(AuricleError):
    """A good key, for another namespace or scope."""

    code = "forbidden"


class Conflict(AuricleError):
    """The task is not at the revision that the write expected."""

    code = "conflict"


class Abandoned(AuricleError):
    """The caller left, so the work was dropped."""

    code = "abandoned"


class TooLarge(AuricleError):
    code = "too_large"


class TooSlow(AuricleError):
    code = "too_slow"


class Busy(AuricleError):
    code = "busy"


class Unavailable(AuricleError):
    """The server cannot be reached, or is not ready."""

    code = "unavailable"


class CacheError(Unavailable):
    """A graph that is needed is not in the cache, which is full or read-only."""


class StoreError(AuricleError):
    code = "store_error"


# What one file can cause, where the next may still be fine.
FILE_ERRORS = (BadAudio, BadRequest, TooLarge, OSError)
