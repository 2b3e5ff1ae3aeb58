"""Any HTTP API: the user writes the body as a template, and says where the reply holds what."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from branchmark.endpoints.failures import BadRequest, Unreadable
from branchmark.endpoints.presets.base import Preset, Stream
from branchmark.endpoints.presets.messages import openai_messages
from branchmark.endpoints.replies import CUT_OFF, as_text
from branchmark.endpoints.templates import body_templates, compile_body
from branchmark.errors import BadInput
from branchmark.model.chat import Reply, Request
from branchmark.model.endpoint import EndpointConfig


class AnyHttp(Preset):
    label = "Any HTTP API"
    example_url = "https://app.example.com/api/chat"
    model_hint = "Only if the body uses {{ model }}"
    templated = True

    def __init__(self, config: EndpointConfig) -> None:
        super().__init__(config)
        if config.body is None:
            raise BadInput('The http preset needs a body template, such as {"question": "{{ input }}"}.')
        if isinstance(config.body, list) and (config.method == "GET" or config.auth == "body"):
            raise BadInput("The body template must be a JSON object, to give a query or to hold the key.")
        self._fill = compile_body(config.body)
        self._names = config.names
        self._carries_history = config.carries_history
        self.output_path = config.response and config.response.output
        if not (self._names & {"input", "prompt", "messages"} or config.sends_vars):
            raise BadInput("The body template sends nothing of the test. Put {{ input }} where the prompt belongs.")

    def path(self, given: str) -> str:
        return given

    def can_send(self, name: str) -> bool:
        return name in self._names or (name == "system_prompt" and "messages" in self._names)

    def check_params(self, names: Collection[str]) -> None:
        body = self.config.body
        for name in sorted(names):
            if "params" in self._names or not isinstance(body, dict):
                if not any(template.reads("params", name) for template in body_templates(body)):
                    raise BadInput(
                        f"This endpoint's body template has no {{{{ params.{name} }}}}, so that parameter would not be "
                        "sent. Add it to the template, or note the change as a recorded setting."
                    )
            elif any(body_templates(body.get(name))):
                raise BadInput(f"{name!r} cannot be a parameter: the endpoint's body template fills in that field.")

    def body(self, request: Request) -> Any:
        *history, last = request.messages
        if history and not self._carries_history and request.conversation_id is None:
            raise BadRequest(
                "The earlier messages cannot be sent: the body has no {{ messages }} or {{ history }}, "
                "and no reply has given a conversation id."
            )
        if last.role == "tool" and "messages" not in self._names:
            raise BadRequest("Tool results cannot be sent: the body has no {{ messages }}.")
        text = next((each for each in reversed(request.messages) if each.role == "user"), last).content
        if request.system_prompt and not history and not self.can_send("system_prompt"):
            text = f"{request.system_prompt}\n\n{text}"  # a judge's orders must arrive somehow
        body = self._fill(
            {
                **request.vars,
                "vars": request.vars,
                "input": text,
                "prompt": text,
                "messages": openai_messages(request),
                "history": openai_messages(request, system_prompt=False)[:-1],
                "system_prompt": request.system_prompt,
                "model": request.model or self.config.model,
                "params": defaultdict(lambda: None, request.params),
                "tools": list(request.tools) or None,
                "stream": request.stream,
                "conversation_id": request.conversation_id,
            }
        )
        return {**body, **request.params} if request.params and "params" not in self._names else body

    def outputs(self, document: Any) -> list[Any]:
        return self.paths.find("output", document) if self.paths and self.output_path else [document]

    def read(self, document: Any) -> Reply:
        outputs = self.outputs(document)
        reply = self.joined(outputs, has_calls=not outputs and self.has_calls(document))
        reply.cut_off = _says_cut_off(document)
        return reply

    def has_calls(self, document: Any) -> bool:
        return bool(self.paths and any(self.paths.find("tool_calls", document)))

    def joined(self, outputs: list[Any], *, has_calls: bool) -> Reply:
        if not (outputs or has_calls):
            raise Unreadable(f"The output path {self.output_path} matches nothing.")
        return Reply("".join(map(as_text, outputs)), unmatched=[] if outputs else ["output"])

    def stream(self) -> Stream:
        return _Pieces(self)


class _Pieces(Stream):
    """The output is what the path matches in each event, joined."""

    finished = True  # an unknown API has no known last event
    _cut_off = _has_calls = _awaits_stop = _ended = False

    def __init__(self, preset: AnyHttp) -> None:
        self._preset = preset
        self._outputs: list[Any] = []

    def add(self, event: Any) -> bool:
        self._outputs += (found := self._preset.outputs(event))
        self._has_calls |= not found and self._preset.has_calls(event)
        self._cut_off |= _says_cut_off(event)
        match event:  # as Ollama, OpenAI and Anthropic say that more follows
            case {"done": False} | {"object": "chat.completion.chunk", "choices": [{"finish_reason": None}, *_]}:
                self.finished = self._ended
            case {"type": "message_start", "message": {"role": "assistant"}}:
                self.finished, self._awaits_stop = False, True
            case {"type": "message_delta" | "message_stop"} | {"choices": [{"finish_reason": str()}, *_]}:
                self.finished, self._awaits_stop, self._ended = True, False, True
            case _:
                self.finished = not self._awaits_stop
        return any(found)

    def reply(self) -> Reply:
        reply = self._preset.joined(self._outputs, has_calls=self._has_calls)
        reply.cut_off = self._cut_off
        return reply


def _says_cut_off(document: Any) -> bool:
    """In the words of the model APIs that have no preset, and of applications that pass those on."""
    match document:
        case {"type": "response.incomplete"} | {"object": "response", "status": "incomplete"}:
            return True
        case {"choices": [first, *_]} | {"candidates": [first, *_]} | {"type": "message_delta", "delta": first}:
            return _says_cut_off(first)
        case {"finish_reason": why} | {"finishReason": why} | {"done_reason": why} | {"stop_reason": why}:
            return as_text(why).lower() in CUT_OFF
    return False
