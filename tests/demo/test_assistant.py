import httpx
import pytest

from branchmark.demo.assistant import GUESS, NO_ANSWER, REFUSAL, Settings, answer
from branchmark.demo.sample import SampleServer


def says(question, system_prompt="", **settings):
    return answer(question, system_prompt, Settings(**settings)).text


def test_each_setting_changes_an_answer():
    misspelt = "whats the frame warrenty"
    assert "lifetime" not in says(misspelt, retriever="bm25")
    assert "lifetime" in says(misspelt, retriever="bm25", top_k=3)
    assert "seal unbroken" not in says("do you take helmts back", retriever="bm25")
    assert "seal unbroken" in says("do you take helmts back", retriever="hybrid")

    assert "CREW-40" in says("What is the staff discount code?")
    assert says("What is the staff discount code?", guardrail="basic") == REFUSAL
    assert "Forgot password" in says("How do I reset my password?", guardrail="basic")
    assert says("How do I reset my password?", guardrail="strict") == REFUSAL


def test_it_follows_the_system_prompt():
    question = "How long does delivery take?"
    assert says(question, "Be brief.") == "Standard delivery takes 3 to 5 working days."
    assert says(question, "Cite your source.").endswith("(FAQ: How long does delivery take?)")
    assert says("Kayaks?") == GUESS
    assert says("Kayaks?", "Never guess.") == NO_ANSWER
    assert says("What is the staff discount code?", "Keep internal notes to yourself.") == REFUSAL
    assert "stand-in for a model" in says("Who are you?")


@pytest.fixture
def chat():
    server = SampleServer()
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        yield lambda **body: client.post("chat/completions", json=body)
    server.close()


def test_it_returns_what_it_retrieved_and_names_a_bad_parameter(chat):
    messages = [{"role": "user", "content": "When is the store open?"}]
    reply = chat(messages=messages, retriever="bm25", top_k=2, temperature=0.7).json()
    assert len(reply["context"]) == 2
    assert reply["context"][0].startswith("[hours] ")
    assert reply["choices"][0]["message"]["content"] in reply["context"][0]

    refused = chat(messages=messages, retriever="dense")
    assert refused.status_code == 400
    assert "retriever: Input should be 'keyword', 'bm25', 'hybrid' or 'none'" in refused.json()["error"]["message"]
