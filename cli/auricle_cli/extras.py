"""Commands whose libraries are optional check for them before they start."""

from importlib.util import find_spec

from auricle.errors import BadSetting


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise BadSetting(
            f"This command needs {' and '.join(missing)}. "
            f"Run in the checkout: pip install '.[{extra}]'"
        )
