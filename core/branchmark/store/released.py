"""JSON values as schema 0001 stored them, brought to today's form. Its databases and its uploads both hold them."""

from typing import Any

# A run had only the sentence.
STOP_CAUSES = {
    "Its process ended before the run did.": "process_died",
    "The server was stopped. It resumes this run when it starts again.": "server_stopped",
    "Stopped with Ctrl-C.": "ctrl_c",
    "Its process was told to end.": "terminated",
}


def keep_substring_match(definition: dict[str, Any]) -> dict[str, Any]:
    """Values are stored without their defaults, and `contains` then matched parts of words by default."""
    if definition["kind"] != "contains":
        return definition
    return definition | {"config": {"whole_words": False} | definition.get("config", {})}


def snapshot_of_schema_0001(snapshot: dict[str, Any]) -> dict[str, Any]:
    metrics = snapshot["metrics"]
    return snapshot | {"metrics": metrics | {"definitions": list(map(keep_substring_match, metrics["definitions"]))}}
