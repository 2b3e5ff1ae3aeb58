"""The kinds of API. A preset is one class, with its name in this table."""

from branchmark.endpoints.presets.anthropic import Anthropic
from branchmark.endpoints.presets.base import Preset
from branchmark.endpoints.presets.http import AnyHttp
from branchmark.endpoints.presets.openai import Azure, OpenAI
from branchmark.endpoints.presets.responses import Responses
from branchmark.errors import BadInput
from branchmark.model.endpoint import EndpointConfig

PRESETS: dict[str, type[Preset]] = {
    "openai": OpenAI,
    "responses": Responses,
    "azure": Azure,
    "anthropic": Anthropic,
    "http": AnyHttp,
}


def preset_for(config: EndpointConfig) -> Preset:
    """Raises `BadInput` for a configuration that cannot work."""
    if config.preset not in PRESETS:
        raise BadInput(f"There is no preset {config.preset!r}. Choose from {', '.join(PRESETS)}.")
    return PRESETS[config.preset](config)
