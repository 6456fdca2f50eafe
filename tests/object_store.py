"""A real S3 server on loopback, behind a proxy that can misbehave."""

import os
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pyarrow import fs

from helpers import wait_for

_PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


@contextmanager
def seaweedfs(folder):
    """Yields its port. It has the bucket `pano`."""
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in _PORTS]
    options = "-ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.port.iceberg=0 -master.telemetry=false -volume.max=32"
    command = ["weed", "server", f"-dir={folder}", "-master.volumeSizeLimitMB=64", *options.split()]
    command += [f"-{name}={port}" for name, port in zip(_PORTS, ports, strict=True)]
    keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    with subprocess.Popen(
        command, env=os.environ | keys, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(lambda: socket.create_connection(("127.0.0.1", ports[0])).close() is None, "the S3 server")
            store, _ = fs.FileSystem.from_uri(f"{uri('', ports[0])}&allow_bucket_creation=true")
            wait_for(lambda: store.create_dir("pano") is None, "a bucket", timeout_s=40)
            yield ports[0]
        finally:
            server.kill()


def uri(key, port):
    return f"s3://key:secret@pano/{key}?region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{port}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _body(self):
        """As it came."""
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(line := self.rfile.readline(), 16):
            body += line + self.rfile.read(size + 2)
        return body + line + self.rfile.readline()

    def _relay(self):
        body = self._body()
        if status := self.server.trick(self.command, self.path):
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()
            return
        with closing(HTTPConnection("127.0.0.1", self.server.behind)) as connection:
            connection.request(self.command, self.path, body, self.headers)
            answer = connection.getresponse()
            data = answer.read()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        if answer.getheader("Content-Length") is None:
            self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    """`trick` sees each request's method and path first, and may answer it with a status."""

    request_queue_size = 64

    def __init__(self, behind):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind, self.trick = behind, lambda method, path: None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()
