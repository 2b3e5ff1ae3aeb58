"""What a test set remembers of the file that it was last imported from."""

from branchmark.model.base import Value


class SavedColumns(Value):
    header: list[str] = []
    mapping: dict[str, str] = {}
    """The column that a person chose for a field. An empty one gives it none."""
