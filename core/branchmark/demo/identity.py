"""How the sample assistant is recognised, and what people are told about it."""

import re

HOST = "127.0.0.1"
PATH = "/sample-assistant/v1"
MODEL = "stand-in"

# The runs that the Runs page points a newcomer to
HASTY_AGENT, STOPPED_EARLY = "Fewer tool calls", "No retrieval"
FIRST_MODEL, NOISY_GAIN, REAL_GAIN = "Predict returns", "Add the weekend", "Add past returns"

STAND_IN = "The sample assistant is a stand-in for a model. Its FAQ and tests are model-written, and the data made up."
HOW_TO_STEER = (
    "It answers while branchmark demo runs. Its parameters are retriever (keyword, bm25, hybrid, none), top_k, "
    "guardrail (off, basic, strict) and delay (seconds). A system prompt can tell it to be brief, to cite its source, "
    "to say when it is unsure, to keep internal notes to itself and, as a refund agent, to make few calls."
)


def sample_port(url: str) -> int | None:
    """The port, if the URL is the sample assistant's."""
    found = re.fullmatch(rf"http://{re.escape(HOST)}:(\d+){PATH}", url)
    return int(found[1]) if found else None
