"""What a tracked run keeps beside its score: curves and files."""

from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from branchmark.model.base import Name, Value

# Of one revision. Together they fit in an upload.
MAX_CURVES = 1000
MAX_POINTS = 5_000_000
MAX_FILES = 500
MAX_FILE_BYTES = 25 * 2**20
MAX_TOTAL_BYTES = 100 * 2**20

MAX_STEP = 2**53  # a browser counts exactly up to here
PLOTLY_ENDING = ".plotly.json"


class Points(Value):
    """A metric's value at each step. Null, NaN and infinity are gaps in the curve."""

    model_config = ConfigDict(allow_inf_nan=True)

    steps: list[Annotated[int, Field(ge=0, le=MAX_STEP)]] = Field(max_length=MAX_POINTS)
    values: list[float | None] = Field(max_length=MAX_POINTS)

    @model_validator(mode="after")
    def _one_value_each(self) -> Self:
        if len(self.steps) != len(self.values):
            raise ValueError(f"there are {len(self.steps):,} steps, but {len(self.values):,} values")
        return self


def _no_path(name: str) -> str:
    if "/" in name or "\\" in name or not name.strip("."):
        raise ValueError("a file's name cannot be a path")
    return name


Curves = Annotated[dict[Name, Points], Field(max_length=MAX_CURVES)]
FileName = Annotated[Name, AfterValidator(_no_path)]
