"""A Schema Registry on loopback, with as much of the API as serializers and the decoder use."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class RegistryStub(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.schemas = []  # a schema's id is its position, from 1
        self.requests = []
        self.authorization = None  # the header that is required
        self.answer = None  # a status and headers to give in place of every answer

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, schema):
        same = [s for s in self.schemas if s["subject"] == subject]
        for known in same:
            if known["schema"] == schema["schema"]:
                return known
        entry = {"subject": subject, "version": len(same) + 1, "id": len(self.schemas) + 1}
        self.schemas.append(schema | entry)
        return self.schemas[-1]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        self._send(200, self.server.register(subject, schema))

    def do_GET(self):
        stub, url = self.server, urlsplit(self.path)
        stub.requests.append(self.path)
        query = parse_qs(url.query)
        if stub.answer:
            return self._send(stub.answer[0], {}, stub.answer[1])
        if self.headers["Authorization"] != stub.authorization:
            return self._send(401, {"error_code": 401})
        match list(map(unquote, url.path.split("/")[1:])):
            case ["schemas"]:
                return self._send(200, stub.schemas[int(query["offset"][0]) :][:2])
            case ["schemas", "ids", number]:
                found = [s for s in stub.schemas if s["id"] == int(number)]
            case ["subjects", subject, "versions", version]:
                found = [
                    s
                    for s in stub.schemas
                    if (s["subject"], str(s["version"])) == (subject, version)
                ]
            case _:
                return self._send(404, {"error_code": 404})
        if not found:
            return self._send(404, {"error_code": 40403})
        if found[0].get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            return self._send(200, found[0] | {"schema": 'syntax = "proto3";'})
        return self._send(200, found[0])

    def _send(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for header in (("Content-Length", len(data)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
