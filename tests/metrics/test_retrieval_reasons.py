import pytest
from aiohttp import web

import branchmark
from branchmark.model.chat import Reply
from branchmark.model.test import Test
from tests.metrics.scoring import measure

SOURCES = [{"id": "faq-7", "text": "Returns take 30 days."}, {"id": "faq-2", "text": "Shipping is free."}]


@pytest.mark.parametrize("kind", ["recall_at_k", "mrr"])
def test_a_miss_shows_both_sides_and_what_would_match(kind):
    def reason(source, *context):
        return measure(kind, Reply("a", context=list(context)), test=Test(prompt="q", sources=(source,))).reason

    assert reason("faq-7", '{"id": "faq-2", "text": "Shipping is free."}', "faq-3").endswith(
        "Missing “faq-7”. Retrieved “faq-2”, “faq-3”."
    )
    assert "Retrieved “Returns take 30 days.”. These have no id" in reason("faq-7", "Returns take 30 days.")
    assert "set `match` to `passage`" in reason("take 30 days", "Returns take 30 days.")


@pytest.mark.parametrize(("path", "score"), [("$.sources[*]", 1), ("$.sources[*].id", 1), ("$.sources[*].text", 0)])
def test_whole_sources_match_by_their_ids(endpoint, path, score):
    endpoint.answer = lambda body: web.json_response({"answer": "30 days", "sources": SOURCES})
    config = {
        "preset": "http",
        "url": f"{endpoint.url}/chat/completions",
        "body": {"question": "{{ input }}"},
        "response": {"output": "$.answer", "context": path},
    }
    run = branchmark.evaluate(config, [{"prompt": "Returns?", "sources": "faq-7"}], metrics=["recall_at_k", "mrr"])
    assert run.score == score
