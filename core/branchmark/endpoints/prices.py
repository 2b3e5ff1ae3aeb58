"""What a model's tokens cost: the endpoint's own prices, or else the list prices that genai-prices ships with.

That library takes a quarter of a second to load, so its answers are kept in the home folder for the day.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import orjson

from branchmark.model.base import fingerprint, now
from branchmark.model.endpoint import EndpointConfig
from branchmark.store.database import home_folder

# The library knows these hosts, but what runs behind them is the customer's own.
_SELF_HOSTED = (".modal.run", ".modal.direct", ".azure-api.net")


class Price(NamedTuple):
    """Dollars for a million tokens, in a request of more than `above` input tokens."""

    above: int
    input_price: float | None
    cached_input_price: float | None
    output_price: float | None


# By `price_key`. A team server sends its own, so that a machine without the library has them too.
KNOWN: dict[str, list[Price]] = {}


def has_own_prices(config: EndpointConfig) -> bool:
    return config.input_price is not None or config.output_price is not None


def may_have_list_prices(config: EndpointConfig) -> bool:
    return config.url.startswith("https://") and config.preset != "http" and not has_own_prices(config)


def price_key(config: EndpointConfig, model: str | None) -> str:
    return f"{config.url} {model or config.model}"


def prices_for(config: EndpointConfig, model: str | None, params: Mapping[str, Any] = {}) -> list[Price]:
    """The lowest tier first, and none where the price is not known."""
    if has_own_prices(config):
        return [Price(0, config.input_price, config.cached_input_price, config.output_price)]
    model = model or config.model
    if not (model and may_have_list_prices(config)):
        return []
    if params.get("service_tier") not in (None, "auto", "default"):
        return []
    if (key := price_key(config, model)) not in KNOWN:
        KNOWN[key] = _list_prices(config.url, model)
    return KNOWN[key]


def tier_for(prices: list[Price], input_tokens: float | None) -> Price:
    return next((price for price in reversed(prices) if (input_tokens or 0) > price.above), prices[0])


def _list_prices(url: str, model: str) -> list[Price]:
    library = find_spec("genai_prices")
    if not (library and library.origin) or (urlsplit(url).hostname or "").endswith(_SELF_HOSTED):
        return []
    path = home_folder() / "prices" / f"{fingerprint(url, model):x}.json"
    edition = f"{now().date()} {Path(library.origin).stat().st_mtime}"
    with suppress(OSError, ValueError, TypeError):
        kept_edition, kept = orjson.loads(path.read_bytes())
        if kept_edition == edition:
            return [Price(*price) for price in kept]
    prices = _ask_library(url, model)
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(orjson.dumps([edition, list(map(list, prices))]))
    return prices


def _ask_library(url: str, model: str) -> list[Price]:
    """Where a provider has off-peak hours, these are the dearest hour's."""
    from genai_prices import Usage, calc_price
    from genai_prices.types import TieredPrices

    def at(moment: datetime) -> list[Price]:
        found = calc_price(Usage(input_tokens=0), model, provider_api_url=url, genai_request_timestamp=moment)
        matched = re.match(found.provider.api_pattern, url)
        if not matched or matched.end() < len(f"https://{urlsplit(url).hostname}"):  # only the start of the host
            return []
        rates = [getattr(found.model_price, name, None) for name in ("input_mtok", "cache_read_mtok", "output_mtok")]
        if rates[0] is None or rates[2] is None:
            return []
        starts = {0, *(tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers)}
        return [Price(start, *(above(start, rate) for rate in rates)) for start in sorted(starts)]

    def above(start: int, rate: Any) -> float | None:
        if isinstance(rate, TieredPrices):
            rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base)
        return None if rate is None else float(rate)

    try:
        hours = [at(now().replace(hour=hour)) for hour in range(24)]
    except LookupError:
        return []
    return max(hours, key=lambda prices: (prices[0].output_price or 0) if prices else 0)
