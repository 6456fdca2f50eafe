"""The user and password in a URL, as people paste them: often with a `/`, `#`, `?` or `@` that they didn't escape."""

import re
from urllib.parse import quote

# A name with a dot or a port. A bare word after an `@` is more likely a part of the password, or of a path.
_SURE_HOST = r"(?:[\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]+:\d+|localhost|\[[\da-f:]+\](?::\d+)?)"
_END = r"(?:[/?#]|$)"
_AS_THE_STANDARD_SAYS = r"([^/?#]*)@"
_WEB_FORMS = (
    _AS_THE_STANDARD_SAYS + _SURE_HOST + _END,
    rf"(?!{_SURE_HOST}{_END})([^/?#@:]+(?:@[\w.-]+)?:.*?)@{_SURE_HOST}{_END}",
    # A password that begins with digits looks like a port.
    rf"([\w-]+:\d+[/?#].*?[^/=])@(?:{_SURE_HOST}/|[\w.-]+:\d+$)",
    _AS_THE_STANDARD_SAYS,
    rf"(?!{_SURE_HOST}{_END})([^/?#@:]+:.*?)@",
)
_STORE_FORMS = (_AS_THE_STANDARD_SAYS, r"([^/?#@:]+:.*?)@")  # a bucket has no port


def split_credentials(url: str) -> tuple[str, str, str]:
    """`scheme://`, `user:password` (which may be empty), and the rest from the host on."""
    scheme, mark, rest = url.partition("://")
    forms = _STORE_FORMS if scheme.lower() in ("s3", "gs") else _WEB_FORMS
    for form in forms if "@" in rest else ():
        if found := re.match(form, rest):
            return scheme + mark, found[1], rest[found.end(1) + 1 :]
    return scheme + mark, "", rest


def escape_credentials(url: str) -> str:
    """The URL as it was meant, so that any parser finds its host."""
    scheme, credentials, rest = split_credentials(url)
    if not credentials:
        return url
    user, colon, password = credentials.partition(":")
    return f"{scheme}{quote(user, safe='%')}{colon}{quote(password, safe='%')}@{rest}"
