"""A web site on loopback that can misbehave."""

import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server.site, urlsplit(self.path).path
        site.requests.append((self.path, self.headers))
        with suppress(OSError):
            if path not in site.tricks or site.tricks[path](self) is NotImplemented:
                self.path = path
                super().do_GET()

    def log_message(self, *_):
        pass

    def begin(self, length):
        self.send_response(200)
        self.send_header("Content-Type", "video/mp4")
        self.send_header("Content-Length", str(length))
        self.end_headers()


class Site:
    """Serves a folder. `tricks[path]` answers a request itself, or returns NotImplemented to leave it to the folder."""

    def __init__(self, folder, host="127.0.0.1"):
        folder.mkdir(exist_ok=True)
        self.folder, self.tricks, self.requests, self.closed = folder, {}, [], threading.Event()
        self.server = ThreadingHTTPServer((host, 0), partial(Handler, directory=folder))
        self.server.site = self
        self.url = f"http://{host}:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def add(self, name, path):
        (self.folder / name).symlink_to(path)
        return f"{self.url}/{name}"

    def feed(self, name, urls):
        items = "".join(f'<item><title>{url[-5]}</title><enclosure url="{url}"/></item>' for url in urls)
        (self.folder / name).write_text(
            f'<?xml version="1.0"?><rss version="2.0"><channel><title>t</title>{items}</channel></rss>'
        )
        return f"{self.url}/{name}"

    def refuse(self, name, code, *, times=10**6):
        turns = iter(range(times))
        self.tricks[f"/{name}"] = lambda request: (
            NotImplemented if next(turns, None) is None else request.send_error(code)
        )
        return f"{self.url}/{name}"

    def dribble(self, name):
        """A download that is just fast enough to be waited for, and never ends."""

        def answer(request):
            request.begin(10**8)
            request.wfile.write(bytes(4096))
            while not self.closed.wait(0.2):
                request.wfile.write(bytes(2000))

        self.tricks[f"/{name}"] = answer
        return f"{self.url}/{name}"
