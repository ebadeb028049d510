"""A polite client for xeno-canto's API v3, which keeps the user's key out of messages and logs."""

import json
import logging
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote_plus

import httpx

from dunnock import __version__
from dunnock.errors import DunnockError, UsageError

log = logging.getLogger(__name__)

KEY_VARIABLE, URL_VARIABLE = "XENO_CANTO_API_KEY", "DUNNOCK_XENO_CANTO_URL"
MAX_BYTES = 256 << 20
_ATTEMPTS = 5
_LONGEST_WAIT_S = 300
_MAX_PAGES = 100
# The key travels in the address, which these loggers print.
_HTTP_LOGGERS = ("httpx", "httpcore.http11")


class FetchError(DunnockError):
    """xeno-canto could not give what was asked."""


class ServiceError(FetchError):
    """A failure that further requests would only repeat."""


class XenoCanto:
    """A session with the service; use it in a `with` block."""

    def __init__(self) -> None:
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not self._key:
            raise UsageError(f"set {KEY_VARIABLE} to the key on your account page, https://xeno-canto.org/account")
        try:
            self._site = httpx.URL(os.environ.get(URL_VARIABLE, "https://xeno-canto.org").rstrip("/") + "/")
        except httpx.InvalidURL:
            self._site = httpx.URL()
        local = self._site.host in ("127.0.0.1", "localhost", "::1")
        if self._site.scheme not in (("http", "https") if local else ("https",)):
            raise UsageError(f"{URL_VARIABLE} must start with https://, or the key would travel unencrypted")
        self._pause_s = 0.0 if local else 1.0
        self._http = httpx.Client(
            headers={"User-Agent": f"dunnock/{__version__}"},
            timeout=60,
            trust_env=not local,
            event_hooks={"request": [self._check_destination]},
        )

    def __enter__(self) -> Self:
        for name in _HTTP_LOGGERS:
            logging.getLogger(name).addFilter(self._hide_in_record)
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()
        for name in _HTTP_LOGGERS:
            logging.getLogger(name).removeFilter(self._hide_in_record)

    def search(self, query: str) -> Iterator[list[dict[str, Any]]]:
        """Yield the records that match, a page at a time."""
        for page in range(1, _MAX_PAGES + 1):
            parameters = {"query": query, "key": self._key, "per_page": "500", "page": str(page)}
            body = self._get(self._site.join("api/3/recordings").copy_merge_params(parameters), redirects=False)
            try:
                answer = json.loads(body)
                records, pages = [dict(record) for record in answer["recordings"]], int(answer["numPages"])
            except (ValueError, TypeError, KeyError):
                raise ServiceError(f"xeno-canto's answer is not a list of recordings: {self._quote(body)}") from None
            yield records
            if page >= pages or not records:
                return

    def download(self, address: str, path: Path) -> None:
        """Save a recording to `path`. The key is not sent with downloads."""
        try:
            url = self._site.join(address)
        except httpx.InvalidURL:
            raise FetchError("its address is malformed") from None
        path.write_bytes(self._get(url, redirects=True))

    def _check_destination(self, request: httpx.Request) -> None:
        url, site = request.url, self._site
        if not (url.scheme == site.scheme == "https" or (url.scheme, url.netloc) == (site.scheme, site.netloc)):
            raise FetchError("its address is neither on the same site nor encrypted")

    def _get(self, url: httpx.URL, *, redirects: bool) -> bytes:
        wait_s, failure = self._pause_s, ""
        for attempt in range(_ATTEMPTS):
            if attempt:
                log.info("xeno-canto: %s; trying again in %g s", failure, wait_s)
            time.sleep(wait_s)
            wait_s = self._pause_s * 2 ** (attempt + 1)
            try:
                with self._http.stream("GET", url, follow_redirects=redirects) as response:
                    body = _read(response)
            except httpx.HTTPError as error:
                failure = f"{type(error).__name__} {self._without_key(str(error))}"
                continue
            if response.is_success:
                return body
            failure = f"status {response.status_code} {self._quote(body)}"
            if response.status_code == 401:
                raise ServiceError(f"xeno-canto refused the key in {KEY_VARIABLE}: {failure}")
            if response.status_code != 429 and not response.is_server_error:
                raise FetchError(f"xeno-canto answered with {failure}")
            asked = response.headers.get("Retry-After", "")
            wait_s = max(wait_s, float(asked) if asked.isdecimal() else 0)
            if wait_s > _LONGEST_WAIT_S:
                raise ServiceError(f"xeno-canto asks to wait {wait_s:g} s; run the same command then to resume")
        # One broken recording should not stop the others, but a site that is down or throttles us should.
        kind = FetchError if redirects and failure.startswith("status 5") else ServiceError
        raise kind(f"xeno-canto failed {_ATTEMPTS} times ({failure}); run the same command later to resume")

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "***").replace(quote_plus(self._key), "***")

    def _quote(self, body: bytes) -> str:
        return repr(" ".join(self._without_key(body.decode(errors="replace")).split())[:200])

    def _hide_in_record(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._without_key(record.getMessage()), None
        return True


def _read(response: httpx.Response) -> bytes:
    body = bytearray()
    for piece in response.iter_bytes():
        body += piece
        if len(body) > MAX_BYTES:
            raise FetchError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
    return bytes(body)
