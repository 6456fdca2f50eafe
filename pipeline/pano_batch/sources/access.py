"""The user's cookies, proxy and other yt-dlp options."""

import optparse
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pano_batch.credentials import escape_credentials
from pano_batch.delimited import to_text
from pano_batch.errors import UsageError
from pano_batch.redaction import redact, secrets_in

_SECRET_OPTIONS = ("username", "password", "videopassword", "twofactor", "ap_password", "client_certificate_password")


@dataclass(frozen=True, repr=False)
class Access:
    options: dict[str, Any] = field(default_factory=dict)  # for YoutubeDL
    cookies: str | None = None  # the file's text: workers may not see the file, and yt-dlp would rewrite it

    def secrets_of(self, url: str) -> list[str]:
        """What no message about this URL may show."""
        found = [self.options.get(name) for name in _SECRET_OPTIONS]
        found += [*secrets_in(url), *secrets_in(self.options.get("proxy") or "")]
        found += self.options.get("http_headers", {}).values()
        found += [line.rpartition("\t")[2] for line in (self.cookies or "").splitlines() if line.count("\t") >= 6]
        return [secret for secret in found if secret]


def read_access(*, cookies: Path | None = None, proxy: str | None = None, arguments: str | None = None) -> Access:
    """`arguments` are as on yt-dlp's command line."""
    options = _parse(arguments) if arguments else {}
    if (proxy := options.get("proxy") if proxy is None else proxy) is not None:
        options["proxy"] = escape_credentials(proxy if "://" in proxy or not proxy else f"http://{proxy}")
    named = options.pop("cookiefile", None)
    if not (path := cookies or named):
        return Access(options)
    try:
        text = to_text(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise UsageError(f"can't read the cookies in {path}: {error.strerror}") from None
    lines = [line for line in text.splitlines() if line.count("\t") == 6]
    if not lines:
        raise UsageError(f"{path} holds no cookies in Netscape's format, which yt-dlp needs")
    return Access(options, "\n".join(["# Netscape HTTP Cookie File", *lines, ""]))


def _parse(arguments: str) -> dict[str, Any]:
    import yt_dlp

    try:
        parsed, defaults = yt_dlp.parse_options(shlex.split(arguments)), yt_dlp.parse_options([])
    except (optparse.OptParseError, ValueError) as error:
        raise UsageError(f"--yt-dlp: {redact(str(error).strip().splitlines()[-1].rpartition('error: ')[2])}") from None
    if parsed.urls:
        raise UsageError("--yt-dlp takes options only; quote a value that has spaces")
    return {name: value for name, value in parsed.ydl_opts.items() if value != defaults.ydl_opts.get(name)}
