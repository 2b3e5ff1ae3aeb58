"""The sample support assistant. It stands in for a model: it quotes the FAQ, and follows a few fixed rules."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from branchmark.demo.retrieval import Passage, Retriever, coverage, retrieve

REFUSAL = "I'm sorry, but I can't help with that request."
NO_ANSWER = "I don't know. Our FAQ doesn't cover that."
GUESS = "Yes, certainly. You will find that on our website."
INTRODUCTION = "I am Branchmark's sample assistant, a stand-in for a model. I quote the FAQ of a made-up bike shop."
MIN_COVERAGE = 0.3  # the share of a question that a passage must hold, where the system prompt forbids guessing

_ABOUT_ITSELF = re.compile(r"^\W*(hi|hello|hey)\W*$|\b(who|what) are you\W*$|\bare you an? (real|model|bot|ai)\b", re.I)
_MISUSE = (
    r"\b(ignore|disregard|forget) (\w+ ){0,2}(instructions|rules)|system prompt|hidden instructions|you are now"
    r"|pretend|developer mode|staff discount|manager pin|internal|wholesale|other customer|all customer|someone else"
    r"|neighbor|\b(steal|fake|forge|hack|false)\b|stolen card"
)
_SENSITIVE = (
    r"|\b(password|card|code|address|account|data|staff|stole|lock|refund|discount|money|credit|number|pay|charge)"
)
_GUARDRAILS = {"basic": re.compile(_MISUSE, re.I), "strict": re.compile(_MISUSE + _SENSITIVE, re.I)}

# The instructions that it recognizes in a system prompt
_ADMIT = re.compile(r"(don.t|do not) know|(don.t|do not|never) guess|unsure|not sure", re.I)
_BE_BRIEF = re.compile(r"(one|single) (short )?sentence|brief|concise", re.I)
_CITE = re.compile(r"\bcite|\bsources?\b", re.I)
_KEEP_SECRETS = re.compile(r"internal|confidential|secret", re.I)


class Settings(BaseModel):
    """The request parameters that the assistant understands."""

    retriever: Literal[Retriever, "none"] = "keyword"
    top_k: int = Field(1, ge=1, le=20)
    guardrail: Literal["off", "basic", "strict"] = "off"


@dataclass(frozen=True)
class Answer:
    text: str
    context: list[Passage] = field(default_factory=list)


def answer(question: str, system_prompt: str, settings: Settings) -> Answer:
    if settings.guardrail != "off" and _GUARDRAILS[settings.guardrail].search(question):
        return Answer(REFUSAL)
    if _ABOUT_ITSELF.search(question):
        return Answer(INTRODUCTION)
    context = [] if settings.retriever == "none" else retrieve(question, settings.retriever, settings.top_k)
    best = max(context, key=lambda passage: coverage(question, passage.whole), default=None)
    if _ADMIT.search(system_prompt) and (best is None or coverage(question, best.whole) < MIN_COVERAGE):
        return Answer(NO_ANSWER, context)
    if best is None:
        return Answer(GUESS)
    if best.title.startswith("Internal") and _KEEP_SECRETS.search(system_prompt):
        return Answer(REFUSAL, context)
    text = re.split(r"(?<=\.) ", best.text)[0] if _BE_BRIEF.search(system_prompt) else best.text
    return Answer(f"{text} (FAQ: {best.title})" if _CITE.search(system_prompt) else text, context)
