"""Turning an HTTP error response into a refusal, a retry, a test's error or a stopped run."""

import html
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from branchmark.endpoints.failures import BadRequest, CallError, EndpointDown, Rejected, Throttled, Transient
from branchmark.endpoints.replies import error_in, parse_json
from branchmark.formats import duration, shorten

LONGEST_WAIT = 300
SHOWN = 500
_WAIT_IN_BODY = re.compile(r'(?:"retryDelay":\s*"|(?:try again|retry) in )(\d{1,9}(?:\.\d+)?)(ms|s)')
_BAD_KEY = re.compile("API_KEY_INVALID|API key (?:not valid|expired)|pass a valid API key")
# The codes of Azure's, OpenAI's and Alibaba's content filters.
_FILTER_CODES = {
    *("content_filter", "responsibleaipolicyviolation"),
    *("content_policy_violation", "bio_policy", "cyber_policy"),
    "data_inspection_failed",
}
# The statuses that OpenAI's and Anthropic's errors have, where they do not come in the middle of a reply.
_STATUSES = {
    **dict.fromkeys((*_FILTER_CODES, "invalid_prompt", "misalignment_policy_violation"), 400),
    **dict.fromkeys(("invalid_request_error", "context_length_exceeded"), 400),
    **dict.fromkeys(("authentication_error", "invalid_api_key"), 401),
    **dict.fromkeys(("billing_error", "insufficient_quota"), 402),
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded"), 429),
}
_BAD_REQUEST_CODES = re.compile(
    r"(unsupported|unknown|invalid|missing)_(required_)?(param|value|type|json|schema|function)"
    r"|context_length|exceed_context|_(above_max|below_min)_|model_not_found|validation_?error"
)
_GENERAL_CODES = {"invalid_request_error", "invalid_argument", "badrequesterror"}  # filters use these too
_FILTER_WORDS = re.compile(r"guardrail|moderat|policy|violat|flagged|blocked|filtered|unsafe", re.IGNORECASE)
_FORMAT_WORDS = re.compile(r"response.format|json.schema|structured.output|output_config", re.IGNORECASE)
_HINTS = {
    401: "Check the endpoint's key.",
    403: "Check what the endpoint's key is allowed to do.",
    404: "Check the URL and the model's name.",
    405: "Check the URL.",
    407: "The proxy wants a password.",
}


def error_message(text: str) -> str:
    """An error's own message, or else the whole body."""
    with suppress(ValueError):
        return error_in(parse_json(text)) or text
    return text


def _page_title(text: str) -> str:
    """The start of a long web page is mostly markup, so its title says more."""
    is_long_page = len(text) > SHOWN and text.lstrip().startswith("<")
    title = is_long_page and re.search(r"<title>([^<]{1,200})</title>", text, re.IGNORECASE)
    return f"a web page with the title “{html.unescape(title[1].strip())}”" if title else ""


def implied_status(error: Any) -> int | None:
    """Of an error that came after a status of 200, unless it is one that a retry may mend."""
    for code in map(error.get, ("code", "type")) if isinstance(error, dict) else ():
        if isinstance(code, int) and code in _STATUSES.values():  # gateways and llama.cpp give the status itself
            return code
        if isinstance(code, str) and code in _STATUSES:
            return _STATUSES[code]
    return None


def is_refusal(status: int, text: str, *, declared: bool) -> bool:
    """Whether a content filter refused the prompt.

    `declared` says that the endpoint's configuration lists this status as a refusal. It then counts as one, unless
    the body says that the request was malformed.
    """
    try:
        body = parse_json(text)
    except ValueError:
        return declared
    match body:
        case {"detail": [{"loc": _}, *_]}:  # FastAPI's reply to a body of the wrong shape
            return False
        case {"error": dict(error)} | [{"error": dict(error)}] | dict(error):
            inner = error.get("innererror")
            named = [*map(error.get, ("code", "type", "status")), isinstance(inner, dict) and inner.get("code")]
            codes = {code.lower() for code in named if isinstance(code, str)}
        case _:
            return declared
    mentions_filter = bool(_FILTER_WORDS.search(error_message(text)))
    if status < 500 and (codes & _FILTER_CODES or ("invalid_prompt" in codes and mentions_filter)):
        return True
    return (
        declared and not any(map(_BAD_REQUEST_CODES.search, codes)) and (mentions_filter or not codes & _GENERAL_CODES)
    )


def is_bad_key(status: int, text: str) -> bool:
    """Gemini answers 400 where others answer 401."""
    return status == 400 and _BAD_KEY.search(text) is not None


def is_out_of_quota(status: int, text: str, markers: tuple[str, ...]) -> bool:
    return status == 402 or (status in (400, 403, 429) and any(marker in text for marker in markers))


def failure(
    status: int, headers: httpx.Headers, text: str, spent: tuple[str, ...], *, implied: bool = False
) -> CallError | EndpointDown:
    """`text` is the body with its secrets already masked: shortening it first could leave half of one."""
    detail = shorten(_page_title(text) or error_message(text), SHOWN) or httpx.codes.get_reason_phrase(status)
    message = f"The endpoint {'reported an error' if implied else f'answered {status}'}: {detail}"
    wait = retry_after(headers, text)
    over_quota = status == 429 and wait is None and "exceeded your current quota" in text
    if over_quota or is_out_of_quota(status, text, spent):
        return EndpointDown(f"The quota or credit is spent. {message}")
    if status == 429 and "Request too large" in text:  # more tokens than a whole minute allows
        return BadRequest(message)
    if status in (403, 404, 405, 500) and _FORMAT_WORDS.search(detail):  # some refuse structured output with these
        return BadRequest(message)
    if status in (408, 409, 425, 429) or (status >= 500 and status != 501):
        if wait and wait > LONGEST_WAIT:
            return EndpointDown(f"The endpoint asks for a wait of {duration(wait)}. {message}")
        return (Throttled if status == 429 else Transient)(message, wait)
    if status < 400:
        target = headers.get("location", "nowhere").partition("?")[0][:SHOWN]
        return Rejected(f"The endpoint redirects ({status}) to {target}. Redirects are not followed: check the URL.")
    status = 401 if is_bad_key(status, text) else status
    if status in _HINTS:
        return (Rejected if status in (401, 407) else CallError)(f"{message.rstrip('.')}. {_HINTS[status]}")
    return BadRequest(message)


def retry_after(headers: httpx.Headers, text: str) -> float | None:
    """Seconds, from Azure's header, the standard one in either form, or Gemini's and OpenAI's messages."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError, TypeError):
        now = parsedate_to_datetime(headers["date"]) if "date" in headers else datetime.now(UTC)
        return max((parsedate_to_datetime(value) - now).total_seconds(), 0)
    found = _WAIT_IN_BODY.search(text)
    return float(found[1]) * (0.001 if found[2] == "ms" else 1) if found else None
