"""Reading an MLflow tracking server through its REST API. Nothing is ever written to it."""

from collections.abc import Iterator
from time import sleep
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import AliasPath, BaseModel, Field, ValidationError
from pydantic_core import from_json

from branchmark.endpoints.addresses import allowed_addresses
from branchmark.endpoints.statuses import retry_after
from branchmark.errors import BadInput, BranchmarkError, explain
from branchmark.formats import shorten

PAGE = 1000  # the most that registered-models/search allows
MODELS_PAGE = 50  # the most that logged-models/search allows
RETRY_PAUSES = (0.5, 1, 2, 4, 8, 16)  # seconds, unless the server sends Retry-After
LONGEST_PAUSE = 120
RETRY_STATUSES = (408, 429, 502, 503, 504)
MAX_REPLY = 2**28
TIMEOUT = httpx.Timeout(120, connect=10)
R = TypeVar("R", bound=BaseModel)


class MlflowError(BranchmarkError):
    """The tracking server could not be read."""


class NotServed(MlflowError):
    """The server lacks this part of the API."""


# MLflow leaves out every field that is empty, and adds fields with each release.
class Pair(BaseModel):
    key: str
    value: str = ""


class Metric(BaseModel):
    key: str
    value: float = 0  # NaN arrives as text
    step: int = 0
    timestamp: int = 0
    # Only a logged model's metrics have these.
    run_id: str = ""
    dataset_name: str = ""
    dataset_digest: str = ""


class Experiment(BaseModel):
    experiment_id: str
    name: str


class RunInfo(BaseModel):
    run_id: str
    experiment_id: str
    run_name: str = ""
    status: str
    start_time: int | None = None
    end_time: int | None = None


class RunData(BaseModel):
    metrics: list[Metric] = []
    params: list[Pair] = []
    tags: list[Pair] = []


class DatasetInput(BaseModel):
    name: str = Field("", validation_alias=AliasPath("dataset", "name"))
    digest: str = Field("", validation_alias=AliasPath("dataset", "digest"))
    tags: list[Pair] = []

    @property
    def is_training(self) -> bool:
        return any(tag.value.startswith("train") for tag in self.tags)


class MlflowRun(BaseModel):
    info: RunInfo
    data: RunData = RunData()
    datasets: list[DatasetInput] = Field([], validation_alias=AliasPath("inputs", "dataset_inputs"))


class LoggedModelInfo(BaseModel):
    model_id: str
    experiment_id: str = ""
    name: str = ""
    source_run_id: str = ""
    creation_timestamp_ms: int = 0


class LoggedModel(BaseModel):
    info: LoggedModelInfo
    data: RunData = RunData()


class Alias(BaseModel):
    alias: str
    version: int


class RegisteredModel(BaseModel):
    name: str
    aliases: list[Alias] = []


class Version(BaseModel):
    name: str
    version: int
    creation_timestamp: int = 0
    current_stage: str = "None"
    run_id: str = ""
    model_id: str = ""
    source: str = ""


class Mlflow:
    def __init__(self, url: str, token: str | None = None) -> None:
        """The URL may hold a user and password. Neither they nor the token are kept in any link or message."""
        try:
            given = httpx.URL(url.strip())
        except httpx.InvalidURL:
            given = httpx.URL()
        if given.scheme not in ("http", "https") or not given.host:
            raise BadInput(
                "Give the MLflow server's address, such as http://localhost:5000. For a folder or a "
                "database of runs, start `mlflow server` on it first."
            )
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise BadInput("The token holds a character that cannot be sent. Paste it again.")
        self.url = str(given.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self._host, self._secrets = given.host, [secret for secret in (token, given.password) if secret]
        self._client = httpx.Client(
            base_url=f"{self.url}/api/2.0/mlflow/",
            auth=(given.username, given.password) if given.username else None,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=TIMEOUT,
        )

    def close(self) -> None:
        self._client.close()

    def experiments(self) -> list[Experiment]:
        return [one for page in self._pages("POST", "experiments/search", "experiments", Experiment) for one in page]

    def run_pages(self, experiment_ids: list[str], *, newest_first: bool = False) -> Iterator[list[MlflowRun]]:
        """Oldest first by default, so that a run which starts while the pages are read cannot shift the others."""
        order = [f"attributes.start_time {'DESC' if newest_first else 'ASC'}"]
        return self._pages("POST", "runs/search", "runs", MlflowRun, experiment_ids=experiment_ids, order_by=order)

    def logged_models(self, experiment_ids: list[str]) -> list[LoggedModel]:
        """A server before MLflow 3 has none."""
        query: dict[str, Any] = {"experiment_ids": experiment_ids, "max_results": MODELS_PAGE}
        pages = self._pages("POST", "logged-models/search", "models", LoggedModel, **query) if experiment_ids else ()
        try:
            return list({one.info.model_id: one for page in pages for one in page}.values())
        except NotServed:
            return []

    def history(self, run_id: str, key: str) -> list[Metric]:
        pages = self._pages("GET", "metrics/get-history", "metrics", Metric, run_id=run_id, metric_key=key)
        return [one for page in pages for one in page]

    def registry(self) -> tuple[list[RegisteredModel], list[Version]]:
        models = self._pages("GET", "registered-models/search", "registered_models", RegisteredModel)
        versions = self._pages("GET", "model-versions/search", "model_versions", Version)
        return [one for page in models for one in page], [one for page in versions for one in page]

    def run_url(self, run: RunInfo) -> str:
        return f"{self.url}/#/experiments/{quote(run.experiment_id, safe='')}/runs/{quote(run.run_id, safe='')}"

    def version_url(self, version: Version) -> str:
        return f"{self.url}/#/models/{quote(version.name, safe='')}/versions/{version.version}"

    def _pages(self, method: str, path: str, field: str, shape: type[R], **query: Any) -> Iterator[list[R]]:
        query, tokens = {"max_results": PAGE} | query, set()
        while True:
            reply = self._call(method, path, query)
            try:
                page = [shape.model_validate(item) for item in reply.get(field) or ()]
            except ValidationError as error:
                raise MlflowError(f"{self.url} answered {path} in an unknown form: {explain(error)}") from None
            yield page
            if not (token := str(reply.get("next_page_token") or "")):
                return
            if token in tokens:
                raise MlflowError(f"{self.url} sent the same page of {path} twice.")
            tokens.add(token)
            query["page_token"] = token

    def _call(self, method: str, path: str, query: dict[str, Any]) -> dict[str, Any]:
        for pause in (*RETRY_PAUSES, None):
            try:
                response, body = self._send(method, path, query)
            except httpx.HTTPError as error:
                if pause is None or not isinstance(error, httpx.ReadError | httpx.RemoteProtocolError):
                    raise MlflowError(f"Cannot reach {self.url}: {str(error) or type(error).__name__}") from None
            else:
                named = retry_after(response.headers, "") or 0
                if pause is None or response.status_code not in RETRY_STATUSES or named > LONGEST_PAUSE:
                    break
                pause = named or pause
            sleep(pause)
        try:
            reply = from_json(body, allow_inf_nan=True)
        except ValueError:
            reply = None
        if response.is_success and isinstance(reply, dict):
            return reply
        raise self._error_for(response.status_code, path, reply)

    def _send(self, method: str, path: str, query: dict[str, Any]) -> tuple[httpx.Response, bytearray]:
        allowed_addresses(self._host)  # it refuses a link-local one
        body, sent = bytearray(), {"params" if method == "GET" else "json": query}
        with self._client.stream(method, path, **sent) as response:  # type: ignore[arg-type]
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY:
                    raise MlflowError(f"{self.url} answered {path} with more than {MAX_REPLY // 2**20} MB.")
        return response, body

    def _error_for(self, status: int, path: str, reply: object) -> BranchmarkError:
        if status in (401, 403):
            return MlflowError(
                f"{self.url} refused access ({status}). Give a token, or a user and password in the URL."
            )
        if 300 <= status < 400:
            return MlflowError(f"{self.url} redirects ({status}), which is not followed. Give the final address.")
        if status in RETRY_STATUSES:
            return MlflowError(f"{self.url} stays busy or down ({status}). Adopt again later: what was stored is kept.")
        failure = NotServed if status in (404, 405) else MlflowError
        if not (isinstance(reply, dict) and "error_code" in reply):
            return failure(f"{self.url} does not answer {path} like an MLflow server (status {status}).")
        message = f"{reply['error_code']}: {reply.get('message', '')}"
        for secret in self._secrets:
            message = message.replace(secret, "***")
        return failure(f"{self.url} failed at {path}. {shorten(message, 300)}")
