"""An answer that stops midway does not count as a whole one."""

import pytest

from branchmark.endpoints.failures import CallError
from branchmark.metrics.base import MetricError
from branchmark.metrics.judging import final_verdict
from tests.support.calling import call, events


def chunk(text, finish=None):
    return {"object": "chat.completion.chunk", "choices": [{"delta": {"text": text}, "finish_reason": finish}]}


OPENAI = [chunk("Li"), chunk("ma", "length"), chunk("")]
ANTHROPIC = [
    {"type": "message_start", "message": {"role": "assistant"}},
    {"type": "content_block_delta", "delta": {"text": "Lima"}},
    {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}},
]


@pytest.mark.parametrize(("sent", "early"), [(OPENAI, 1), (ANTHROPIC, 2)])
def test_a_model_apis_stream_that_an_application_passes_on(endpoint, sent, early):
    config = {"preset": "http", "url": endpoint.url, "body": {"q": "{{ input }}"}, "response": {"output": "$..text"}}
    endpoint.answer = lambda _: events(*sent)
    reply = call(**config)
    assert (reply.output, reply.cut_off) == ("Lima", True)
    endpoint.answer = lambda _: events(*sent[:early])
    with pytest.raises(CallError, match="before the answer was whole"):
        call(**config, retries=0)


def test_the_text_before_a_refusal_was_said(endpoint):
    endpoint.answer = lambda _: {"choices": [{"message": {"content": "The key is", "refusal": "No."}}]}
    reply = call(url=endpoint.url)
    assert (reply.output, reply.said) == ("No.", ["The key is", "No."])


def test_a_judge_that_a_filter_stopped_gave_no_verdict(endpoint):
    message = {"content": '{"reason": "Fine.", "score": 5} But then'}
    endpoint.answer = lambda _: {"choices": [{"message": message, "finish_reason": "content_filter"}]}
    with pytest.raises(MetricError, match="content filter"):
        final_verdict(call(url=endpoint.url), "score", [])
