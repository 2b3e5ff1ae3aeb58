"""promptfoo's providers as endpoints, each with the parameters that promptfoo would send."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import ValidationError

from branchmark.endpoints.curl.keys import holds_secret
from branchmark.endpoints.lookup import check_request, refuse_secrets
from branchmark.errors import BadInput, explain
from branchmark.formats import shorten
from branchmark.model.chat import Request
from branchmark.model.endpoint import EndpointConfig
from branchmark.promptfoo.environment import SECRET
from branchmark.promptfoo.folder import FILE, require_plain_file
from branchmark.promptfoo.http_provider import http_endpoint
from branchmark.promptfoo.losses import Lost, as_list, as_mapping, as_number, require_known
from branchmark.promptfoo.parameters import parameters, shows_thinking
from branchmark.promptfoo.prompts import Prompt
from branchmark.promptfoo.source import Source

DEFAULT_MODEL = "gpt-6-sol"  # promptfoo's, for OpenAI and for its grader

_VARIABLE = re.compile(r"""(Bearer )?\{\{\s*env(?:\.(\w+)|\[["'](\w+)["']\])\s*\}\}""")
_OTHER_APIS = re.compile(
    r"completion|embeddings?|assistants?|image|video|realtime|moderation|transcription|speech|tts|live|voice|agents?"
    r"|agents-api|foundry-agent|chatkit|codex[a-z-]*|claude-(agent-sdk|code)|responses"
)
_KINDS = {"chat": "openai", "messages": "anthropic", "responses": "responses"}


class _Service(NamedTuple):
    url: str
    key: str | None  # the variable that holds it
    moved_by: tuple[str, ...] = ()  # the variables that hold another address


_SERVICES = {
    "openai": _Service(
        "https://api.openai.com/v1", "OPENAI_API_KEY", ("OPENAI_API_HOST", "OPENAI_API_BASE_URL", "OPENAI_BASE_URL")
    ),
    "anthropic": _Service("https://api.anthropic.com", "ANTHROPIC_API_KEY", ("ANTHROPIC_BASE_URL",)),
    "azure": _Service("", "AZURE_API_KEY", ("AZURE_API_HOST", "AZURE_OPENAI_API_HOST", "AZURE_API_BASE_URL")),
    "google": _Service("https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY"),
    "ollama": _Service("http://localhost:11434", None, ("OLLAMA_BASE_URL",)),
    "mistral": _Service("https://api.mistral.ai/v1", "MISTRAL_API_KEY", ("MISTRAL_API_HOST", "MISTRAL_API_BASE_URL")),
    "openrouter": _Service("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "groq": _Service("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "togetherai": _Service("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "deepseek": _Service("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "xai": _Service("https://api.x.ai/v1", "XAI_API_KEY"),
    "cerebras": _Service("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
}


@dataclass
class Provider:
    place: str
    name: str
    endpoint: dict[str, Any]  # as eval.yaml has it
    params: dict[str, Any] = field(default_factory=dict)
    prompts: list[str] | None = None  # the labels of the only ones that it gets
    body: Any = None  # of an HTTP provider, as it is written
    gives_objects: bool = False  # promptfoo parses its output, and its assertions read that JSON without spaces
    shows_thinking: bool = False

    @property
    def config(self) -> EndpointConfig:
        return EndpointConfig.model_validate(self.endpoint)


Pair = tuple[Provider, Prompt]


def read_pairs(source: Source, prompts: list[Prompt]) -> list[Pair]:
    """Each provider with each prompt that it gets."""
    given = source.config.get("providers") or source.config.get("targets")
    if not given:
        raise BadInput("The config has no `providers`.")
    pairs: list[Pair] = []
    for place, entry in _entries(source, given):
        with source.losses.of("provider", place):
            plain = read_provider(source, entry, place)
            own = [each for each in prompts if plain.prompts is None or any(map(each.is_named, plain.prompts))]
            if prompts and not own:
                raise Lost("Its `prompts` name none that is carried over")
            if plain.shows_thinking:
                reason = "promptfoo's assertions read the model's thinking too, and ours read only its answer"
                source.losses.add("setting", f"{place}.config.showThinking", reason)
            pairs += [
                (read_provider(source, entry, place, each.config) if each.config else plain, each) for each in own
            ]
    return pairs


def _entries(source: Source, given: Any) -> Iterator[tuple[str, Any]]:
    for index, entry in enumerate(as_list(given)):
        with source.losses.of("provider", place := f"providers[{index}]"):
            if not (isinstance(entry, str) and entry.startswith(FILE)):
                yield place, entry
                continue
            for path in source.find(entry):
                for at, each in enumerate(as_list(source.folder.config(path))):
                    yield f"{source.folder.name(path)}[{at}]", each


def read_provider(source: Source, entry: Any, place: str, over: Mapping[str, Any] = {}) -> Provider:
    if isinstance(entry, str) and entry.startswith(FILE):
        entry = source.folder.config(source.find(entry)[0])
    given = {"id": entry} if isinstance(entry, str) else as_mapping(entry, place)
    if len(given) == 1 and "id" not in given:  # the id may be the key
        [(name, options)] = given.items()
        given = as_mapping(options, place) | {"id": name}
    if not isinstance(given.get("id"), str):
        raise BadInput(f"{place} needs an `id`.")
    require_plain_file(given["id"].partition("://")[0] if given["id"].startswith("http") else given["id"])
    require_known(given, ("id", "label", "config", "prompts", "delay", "metadata"))
    name = source.fixed(given["id"])
    written = as_mapping(source.folder.loaded(given.get("config")), f"{place}.config") | source.folder.loaded(
        dict(over)
    )
    config = {key: value for key, value in written.items() if value is not None}
    provider = (_http if re.fullmatch(r"https?(:.*)?", name) else _model)(source, name, config, place)
    if label := given.get("label"):
        provider.name = str(source.fixed(label))
    if "prompts" in given:
        provider.prompts = list(map(str, as_list(given["prompts"])))
    if delay := as_number(given.get("delay") or 0, f"{place}.delay"):
        provider.endpoint["requests_per_minute"] = 60_000 / delay
    _require_valid(provider)
    return provider


def _require_valid(provider: Provider) -> None:
    """Our own rules, which also keep a key out of the address, the headers, the body and the parameters."""
    try:
        refuse_secrets(provider.params, {"label": provider.name})
        check_request(provider.config, Request([], params=provider.params))
    except ValidationError as error:
        raise Lost(f"Its endpoint is refused: {explain(error)}") from None
    except BadInput as error:
        raise Lost(error) from None


def _http(source: Source, name: str, config: dict[str, Any], place: str) -> Provider:
    url = str(source.fixed(config.pop("url", name)))
    access = _access(source, config, url, None, place)
    endpoint, body = http_endpoint(source, config)
    label = url.partition("://")[2].partition("?")[0]
    return Provider(place, label, {"url": url} | endpoint | access, body=body, gives_objects="response" not in endpoint)


def _model(source: Source, name: str, config: dict[str, Any], place: str) -> Provider:
    vendor, _, model = name.replace("azureopenai:", "azure:").partition(":")
    kind, _, rest = model.partition(":")
    has_kind = kind in _KINDS or (vendor, kind) == ("ollama", "completion")
    is_ours = kind == "chat" or (vendor, kind) in (("openai", "responses"), ("ollama", "completion"))
    if vendor not in _SERVICES or (_OTHER_APIS.fullmatch(kind) and not is_ours):
        shown = f"{vendor}:{kind}" if vendor in _SERVICES else vendor
        raise Lost(f"The provider `{shorten(shown, 60)}` has no counterpart")
    model = (rest if has_kind else model) or config.pop("model", DEFAULT_MODEL if vendor == "openai" else "")
    preset = vendor if vendor in ("anthropic", "azure") else "openai"
    if vendor == "openai" and (kind == "responses" or (not has_kind and _is_for_responses(model))):
        preset = "responses"
    url = _address(source, vendor, model, config)
    key = "GEMINI_API_KEY" if vendor == "google" and source.environment.has("GEMINI_API_KEY") else _SERVICES[vendor].key
    endpoint = {"url": url, "model": model} | ({} if preset == "openai" else {"preset": preset})
    endpoint |= _access(source, config, url, key, place)
    both = config.pop("cost", None)
    for ours, theirs in (("input_price", "inputCost"), ("output_price", "outputCost")):
        if (price := config.pop(theirs, both)) is not None:
            endpoint[ours] = round(as_number(price, f"{place}.config.{theirs}") * 1e6, 9)
    shape = config.get("response_format") or config.get("output_format")
    gives_objects = isinstance(shape, dict) and shape.get("type") == "json_schema"
    thinking = shows_thinking(str(model), config)
    params = parameters(vendor, preset, str(model), source.fixed(config))
    return Provider(place, name, endpoint, params, gives_objects=gives_objects, shows_thinking=thinking)


def _is_for_responses(model: str) -> bool:
    version = re.match(r"gpt-(\d)(?:\.(\d+))?(-|$)", model)
    return version is not None and ((int(version[1]), int(version[2] or 0)) >= (5, 6) or "-codex" in model)


def _address(source: Source, vendor: str, model: str, config: dict[str, Any]) -> str:
    service = _SERVICES[vendor]
    given = [source.fixed(config.pop(key, None)) for key in ("apiHost", "apiBaseUrl")]
    url = str(next(filter(None, [*given, *map(source.environment.get, service.moved_by)]), service.url)).rstrip("/")
    if vendor == "google" and any(given):
        raise Lost("Gemini is reached by its OpenAI-compatible API, which another address may not have")
    if not url:
        raise Lost("It has no `apiHost`")
    if "://" not in url:
        url = f"https://{url}" if vendor == "azure" else f"https://{url}/v1"
    if vendor == "azure" and (version := config.pop("apiVersion", None)):
        return f"{url}/openai/deployments/{model}/chat/completions?api-version={version}"
    if vendor == "ollama":
        return f"{url}/v1"
    is_bare = vendor not in ("anthropic", "azure") and url.count("/") == 2  # to which we would add /v1
    return f"{url}/chat/completions" if is_bare else url


def _access(source: Source, config: dict[str, Any], url: str, usual: str | None, place: str) -> dict[str, Any]:
    """Takes the key and the headers out of `config`. Only the name of a variable is kept of the key."""
    access: dict[str, Any] = {}
    headers, secrets = {}, {}
    for header, value in as_mapping(config.pop("headers", None), f"{place}.config.headers").items():
        if SECRET.search(header) or "env" in "".join(re.findall(r"\{\{.*", str(value))) or holds_secret(str(value)):
            secrets[header] = str(value)
        elif (header.lower(), value) != ("content-type", "application/json"):
            headers[header] = str(source.fixed(value))
    if organization := config.pop("organization", None):
        headers["OpenAI-Organization"] = str(source.fixed(organization))
    key, variable = config.pop("apiKey", None), config.pop("apiKeyEnvar", None)
    if config.pop("apiKeyRequired", True) is False and not source.environment.has(variable or usual or ""):
        usual = variable = None
    if len(secrets) + bool(key or variable) > 1:
        raise Lost(f"It has several secrets ({', '.join(secrets)}), and eval.yaml names one variable")
    for header, key in secrets.items():
        if not (header.lower() == "authorization" and key.startswith("Bearer ")):
            access = {"auth": "header", "auth_name": header}
    if found := _VARIABLE.fullmatch(str(key).strip()):
        if access and found[1]:
            raise Lost(f"The header {access['auth_name']} holds more than a key")
        variable = found[2] or found[3]
    elif "{{" in str(key):
        raise Lost("Its key is a template of more than one environment variable")
    elif key:
        # The usual variable would send the vendor's key to whatever address this is.
        is_vendors = any(url == service.url for service in _SERVICES.values())
        variable = usual if usual and is_vendors else _own_variable(source, str(key))
        source.notes.append(f"The key of {place} is not copied. Put it in the environment variable {variable}.")
    if (variable := variable or usual) and source.environment.is_only_in_files(str(variable)):
        source.notes.append(f"Export {variable}: Branchmark reads keys from neither .env nor a config.")
    return ({"api_key_env": variable} if variable else {}) | access | ({"headers": headers} if headers else {})


def _own_variable(source: Source, key: str) -> str:
    number = source.keys.setdefault(key, len(source.keys) + 1)
    return "PROVIDER_API_KEY" if number == 1 else f"PROVIDER_{number}_API_KEY"
