"""The base of every record that users store."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Fields of a newer release survive a round trip through an older one.
    model_config = ConfigDict(extra="allow", populate_by_name=True)
