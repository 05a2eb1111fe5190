"""Events as tables, under the name that users import."""

from auricle.api.event_tables import event_table

__all__ = ["event_table"]
