"""What calls return, under the name that users import."""

from auricle.api.replies import *  # noqa: F403
