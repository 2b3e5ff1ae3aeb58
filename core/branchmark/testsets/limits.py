"""How large an import may be."""

MEGABYTE = 1_000_000

MAX_FILE_BYTES = 500 * MEGABYTE
MAX_UNPACKED_BYTES = 2_000 * MEGABYTE
MAX_YAML_BYTES = 50 * MEGABYTE
MAX_YAML_EXPANDED = 200 * MEGABYTE  # with its aliases written out
MAX_TEST_BYTES = 10 * MEGABYTE
MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
MAX_NESTING = 50
MAX_LABEL = 200  # characters of an id, behavior or category
MAX_TURNS = 100
MAX_EXPECTED_CALLS = 200
MAX_PROBLEMS = 100  # reading stops at this many bad rows


def megabytes(size: int) -> str:
    return f"{size // MEGABYTE:,} MB"
