"""A durable set of numbers. PUT /7 adds one, as an empty file, and GET / lists them."""

import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FOLDER = os.open(".", os.O_RDONLY)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_PUT(self) -> None:
        open(str(int(self.path[1:])), "w").close()
        os.fsync(FOLDER)
        self.answer(b"ok")

    def do_GET(self) -> None:
        self.answer(" ".join(os.listdir()).encode())

    def answer(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(("", 8000), Handler).serve_forever()
