"""A stand-in for xeno-canto's API v3 on loopback.

with serve(monkeypatch) as site:
    site.add("Pica pica", wav_bytes, rec="Recordist 1")
    cli("fetch", "Pica pica", "-o", folder)
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

KEY = "mock-key-0123456789"


class Site(HTTPServer):
    """`faults[path]` lists answers, as (status, headers, body), that come before the real one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.records, self.audio, self.faults, self.requests = [], {}, {}, []
        self.page_size = 500

    def add(self, species, audio, **fields):
        number = str(len(self.records) + 1)
        genus, epithet = species.split()
        record = {"id": number, "gen": genus, "sp": epithet, "ssp": "", "rec": f"Recordist {number}", "cnt": "Germany"}
        record |= {"q": "A", "type": "song", "also": [], "lic": "//creativecommons.org/licenses/by-nc-sa/4.0/"}
        record |= {"file": f"{self.url}/{number}/download", "file-name": f"XC{number}-{species}.wav"}
        self.records.append(record | fields)
        self.audio[f"/{number}/download"] = audio

    def answer(self, path, parameters):
        self.requests.append((path, parameters))
        if self.faults.get(path):
            return self.faults[path].pop(0)
        if path in self.audio:
            return 200, {}, self.audio[path]
        if path != "/api/3/recordings":
            return 404, {}, b"Not found"
        if parameters.get("key") != KEY:
            return (
                401,
                {},
                json.dumps({"error": "client_error", "message": f"Bad key {parameters.get('key')}"}).encode(),
            )
        tags = re.findall(r'(\w+):"([^"]*)"', parameters["query"])
        found = [record for record in self.records if all(matches(record, *tag) for tag in tags)]
        page = int(parameters.get("page", 1))
        body = {"numRecordings": str(len(found)), "page": page, "numPages": max(1, -(-len(found) // self.page_size))}
        return (
            200,
            {},
            json.dumps(body | {"recordings": found[(page - 1) * self.page_size :][: self.page_size]}).encode(),
        )


def matches(record, tag, value):
    if tag == "q":
        return record["q"] < value.removeprefix(">")
    if tag == "lic":
        return ("/zero/" if value == "PD" else f"/{value.lower()}/") in record["lic"]
    if value.startswith("="):
        return record[tag].lower() == value[1:].lower()
    return tag == "len" or record[tag].lower().startswith(value.lower())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, headers, body = self.server.answer(url.path, dict(parse_qsl(url.query)))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve(monkeypatch):
    """Start the mock, and point `dunnock fetch` at it."""
    with Site() as site:
        monkeypatch.setenv("XENO_CANTO_API_KEY", KEY)
        monkeypatch.setenv("DUNNOCK_XENO_CANTO_URL", site.url)
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            yield site
        finally:
            site.shutdown()
