"""The statistics: arrays in, arrays out, no I/O. Keys are known here only as row numbers."""

from stream_app.models.allocation import Allocation
from stream_app.models.categorical import Categorical
from stream_app.models.model import Model
from stream_app.models.open import Open

MODELS: dict[str, type[Model]] = {
    "categorical": Categorical,
    "allocation": Allocation,
    "open": Open,
}
