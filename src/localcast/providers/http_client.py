"""An HTTP client with timeouts, bounded retries, rate limiting and a cache.

The API key is redacted from every error message and log record, and is no part of a cache key.
"""

import json
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote, quote_plus, urlencode

import pandas as pd

from localcast.core.clock import SYSTEM_CLOCK, Clock
from localcast.core.errors import InputError, MessagePart
from localcast.core.formatting import replace_control_characters
from localcast.providers.endpoints import API_KEY_VARIABLE, ARCHIVE, Endpoint
from localcast.providers.errors import InvalidResponseError, ServiceError
from localcast.providers.rate_limit import QUOTA_DESCRIPTION, RateLimiter
from localcast.providers.response_cache import ResponseCache

if TYPE_CHECKING:
    import httpx

logger = logging.getLogger(__name__)

ParsedT = TypeVar("ParsedT")

MAX_ATTEMPTS = 4
MAX_RETRY_AFTER_SECONDS = 120
"""A request fails immediately if the service asks for a longer delay before the retry."""
MAX_CONNECT_TIMEOUT_SECONDS = 10
MAX_REASON_LENGTH = 300
CACHE_FOREVER = timedelta.max
CACHE_ONE_MONTH = timedelta(days=30)
NO_CACHE = timedelta(0)
_QUOTA_WINDOW_SECONDS = {"Minutely": 60, "Hourly": 3600, "Daily": 86400}
"""The first word of the reason in Open-Meteo's 429 response names the exceeded quota."""
_DEFAULT_REMEDY = "Try again later: the download resumes from the cached responses"


@dataclass(frozen=True)
class HttpRequest:
    """One GET request, with its cache policy."""

    endpoint: Endpoint
    path: str
    query: Mapping[str, str | float] = field(default_factory=dict)
    cache_max_age: timedelta = NO_CACHE
    quota_weight: float = 1
    """The number of API calls that Open-Meteo counts for the request."""
    stale_if_error: bool = False
    """Whether an expired cache entry is used when every attempt fails (RFC 5861)."""


class TransientError(Exception):
    """A retryable failure. If `retry_after_seconds` is None, exponential backoff applies."""

    def __init__(self, cause: str, retry_after_seconds: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after_seconds = retry_after_seconds


@dataclass(frozen=True)
class HttpSession:
    """A connection pool with its cache, rate limiter, clock and progress callback."""

    client: "httpx.Client"
    cache: ResponseCache
    rate_limiter: RateLimiter
    clock: Clock
    report_progress: Callable[[float], None]
    """Receives each completed increment, as a fraction of the total work."""

    def scale_progress(self, fraction: float) -> "HttpSession":
        """Return a session for a subtask that is `fraction` of this session's work."""
        return replace(
            self, report_progress=lambda increment: self.report_progress(increment * fraction)
        )

    def fetch_response(
        self,
        request: HttpRequest,
        parse_body: Callable[[bytes], ParsedT],
        is_complete: Callable[[ParsedT], bool] = lambda parsed: True,
    ) -> ParsedT:
        """Return the parsed response, from the cache if possible.

        A response for which `parse_body` raises `InvalidResponseError`, or `is_complete` returns
        False, is neither written to the cache nor served from it.
        """
        import tenacity

        url = f"{request.endpoint.url}{request.path}"
        cache_key = f"{url}?{urlencode(request.query)}"

        def load_cached(max_age: timedelta) -> ParsedT | None:
            if (body := self.cache.load_response(cache_key, max_age)) is not None:
                with suppress(InvalidResponseError):
                    if is_complete(parsed := parse_body(body)):
                        logger.debug("Cache hit for %s %s.", request.endpoint.name, request.path)
                        return parsed
            return None

        if request.cache_max_age and (cached := load_cached(request.cache_max_age)) is not None:
            return cached

        def run_attempt() -> ParsedT:
            body = self._send_request(request, url)
            try:
                parsed = parse_body(body)
            except InvalidResponseError as error:
                raise TransientError(f"sent {error}") from None
            if request.cache_max_age and is_complete(parsed):
                self.cache.store_response(cache_key, body)
            return parsed

        def compute_retry_delay(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            logger.debug("%s %s.", request.endpoint.name, _sanitize_text(str(error)))
            if isinstance(error, TransientError) and error.retry_after_seconds is not None:
                return error.retry_after_seconds
            return 2.0 ** (state.attempt_number - 1)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
            wait=compute_retry_delay,
            sleep=self.clock.wait_seconds,
            reraise=True,
        )
        try:
            return retrying(run_attempt)
        except TransientError as error:
            cause = str(error)
        if request.stale_if_error and (cached := load_cached(CACHE_FOREVER)) is not None:
            return cached
        remedy = request.endpoint.outage_remedy or (_DEFAULT_REMEDY,)
        raise _build_service_error(
            request, f"{cause}, on the last of {MAX_ATTEMPTS} attempts. ", *remedy
        )

    def _send_request(self, request: HttpRequest, url: str) -> bytes:
        """Make one attempt, and return the response body."""
        import httpx

        endpoint = request.endpoint
        if endpoint.is_rate_limited:
            self.rate_limiter.acquire_quota(request.quota_weight)
        query = {**request.query, "apikey": endpoint.api_key} if endpoint.api_key else request.query
        # An httpx exception contains the URL with the API key. Raising outside the `except`
        # clauses keeps it out of `__context__`.
        failure: Exception
        try:
            return _read_body(self.client.get(url, params=query), request, self.clock)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            failure = InputError(
                f"{endpoint.url_variable} is not a valid URL. Expected one like "
                f"{endpoint.default_url}."
            )
        except httpx.TimeoutException:
            failure = TransientError(f"did not respond within {self.client.timeout.read:g} seconds")
        except (httpx.ConnectError, httpx.ProxyError) as error:
            detail = _sanitize_text(str(error))
            failure = TransientError(f"cannot be reached; check the network ({detail})")
        except httpx.HTTPError as error:
            failure = TransientError(f"sent a truncated response ({_sanitize_text(str(error))})")
        raise failure


@contextmanager
def open_http_session(
    report_progress: Callable[[float], None] = lambda increment: None,
    *,
    clock: Clock = SYSTEM_CLOCK,
) -> Iterator[HttpSession]:
    """Open a session. While it is open, the API key is redacted from httpx's log records."""
    import httpx

    # Importing diskcache also imports Django, if that is installed.
    from localcast.providers.disk_cache import DiskCache, get_cache_directory

    def sanitize_log_record(record: logging.LogRecord) -> bool:
        record.msg, record.args = _sanitize_text(record.getMessage()), ()
        return True

    seconds = _get_timeout_seconds()
    timeout = httpx.Timeout(seconds, connect=min(seconds, MAX_CONNECT_TIMEOUT_SECONDS))
    httpx_logger = logging.getLogger("httpx")
    httpx_logger.addFilter(sanitize_log_record)
    try:
        headers = {"User-Agent": "localcast"}
        with (
            httpx.Client(timeout=timeout, headers=headers, follow_redirects=True) as client,
            closing(DiskCache(get_cache_directory())) as storage,
        ):
            cache = ResponseCache(storage, clock)
            yield HttpSession(client, cache, RateLimiter(storage, clock), clock, report_progress)
    finally:
        httpx_logger.removeFilter(sanitize_log_record)


def _get_timeout_seconds() -> float:
    text = os.environ.get("LOCALCAST_TIMEOUT") or "60"
    with suppress(ValueError):
        if 0 < float(text) < 1e6:
            return float(text)
    raise InputError(f"LOCALCAST_TIMEOUT is {text!r}. Give a number of seconds, such as 60.")


def _read_body(response: "httpx.Response", request: HttpRequest, clock: Clock) -> bytes:
    """Return the body for status 200. Otherwise raise `TransientError` or `ServiceError`."""
    status = response.status_code
    if status == 200:
        return response.content
    reason = _extract_reason(response)
    cause = f"returned HTTP {status} ({reason})"
    if status == 403 and request.endpoint.api_key and "Professional" in reason:
        raise _build_service_error(
            request,
            f"{cause}. History and previous runs need a Professional or Enterprise key in "
            f"{API_KEY_VARIABLE}. For non-commercial use, unset that variable to use the free "
            "service",
        )
    if status not in (408, 429) and status < 500:
        raise _build_service_error(request, cause)
    retry_after_seconds = _parse_retry_after(response, clock.get_utc_now())
    if retry_after_seconds is None and status == 429:
        retry_after_seconds = _QUOTA_WINDOW_SECONDS.get(reason.partition(" ")[0])
    if retry_after_seconds is not None and retry_after_seconds > MAX_RETRY_AFTER_SECONDS:
        cause += " and accepts no more requests for now"
        if status == 429 and request.endpoint.is_rate_limited:
            cause += f". {QUOTA_DESCRIPTION}, and a key in {API_KEY_VARIABLE} removes it"
        raise _build_service_error(request, f"{cause}. {_DEFAULT_REMEDY}")
    raise TransientError(cause, retry_after_seconds)


def _parse_retry_after(response: "httpx.Response", now: pd.Timestamp) -> float | None:
    """Return the Retry-After header, which is a number or an HTTP date, in seconds from `now`."""
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    with suppress(ValueError):
        retry_time = pd.Timestamp(parsedate_to_datetime(text)).tz_localize(None)
        return max(0, (retry_time - now).total_seconds())
    return None


def _extract_reason(response: "httpx.Response") -> str:
    """Return Open-Meteo's "reason" field, NASA POWER's "messages", or the HTTP reason phrase."""
    reason = response.reason_phrase
    with suppress(ValueError, AttributeError, TypeError):
        payload = json.loads(response.content)
        reason = str(payload.get("reason") or " ".join(payload.get("messages", ())) or reason)
    return _sanitize_text(reason)[:MAX_REASON_LENGTH].rstrip(".")


def _sanitize_text(text: str) -> str:
    """Redact the API key, verbatim or URL-encoded, and replace control characters."""
    if api_key := ARCHIVE.api_key:
        for encoded_key in (api_key, quote_plus(api_key), quote(api_key, safe=""), quote(api_key)):
            text = text.replace(encoded_key, "***")
    return replace_control_characters(text)


def _build_service_error(request: HttpRequest, cause: str, *remedy: MessagePart) -> ServiceError:
    return ServiceError(f"{request.endpoint.name} {_sanitize_text(cause)}", *remedy)
