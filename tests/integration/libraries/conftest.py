import json
import os

import pytest

# In time, as the Makefile keeps pytest from loading DeepEval's plugin first.
os.environ |= {"DEEPEVAL_TELEMETRY_OPT_OUT": "1", "DEEPEVAL_DISABLE_DOTENV": "1", "RAGAS_DO_NOT_TRACK": "true"}


@pytest.fixture
def judge(endpoint):
    """A model that finds fault with whatever mentions penguins. Its reply holds the keys of every schema."""

    def answer(body):
        bad = "penguins" in json.dumps(body["messages"])
        claim, reason = ("Penguins: penguins", "Penguins.") if bad else ("Parcels", "Fine.")
        fields = {"reason": reason, "feedback": reason, "score": 1 if bad else 5, "steps": ["Read it."]}
        return json.dumps(fields | endpoint.says(bad, claim, json.dumps(body)))

    endpoint.answer, endpoint.says = answer, lambda bad, claim, asked: {}
    return endpoint
