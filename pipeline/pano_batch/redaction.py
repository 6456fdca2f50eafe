"""Keeping credentials and URL signatures out of tables and messages."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from pano_batch.credentials import split_credentials

HIDDEN = "…"
SECRET_NAME = re.compile(
    r"(?i)x-(amz|goog)-.*|.*(sig|token|secret|passw|credential|auth|hmac|jwt|session|accessid|key|ticket).*"
    r"|expires?|exp|policy|hdnt[sl]|hdnea|md5|hash|pwd?|pass|code|otp|pin"
)
# Any name can hold a secret, so a query's values are hidden unless they are known to say what is fetched.
_HARMLESS_NAMES = "v list id file filename name path video video_id page index format quality endpoint_override region"
_HARMLESS_PARAMETERS = frozenset(_HARMLESS_NAMES.split()) | {"scheme"}
_SHORTEST_SECRET = 4
_SHORTEST_UNMISTAKABLE = 8  # a shorter value of a URL may well stand in a title by chance

# A whole URL, or what a library's message quotes of one: its path or its file's name, and its query.
_ADDRESS = re.compile(
    r"""[A-Za-z][A-Za-z\d]{0,15}://[^\s"<>]+|(?<![^\s'"(])(/[^\s"<>]*\?|[^\s'"(<>?]*\?(?=[\w%.-]+=))[^\s"<>]+"""
)
_CLOSING_MARKS = "'.,:;)]"  # after a URL in a sentence
_PAIR_IN_PATH = re.compile(r"(?<=[/~;,&])([\w.-]+)(=|%3[Dd])([^/~;,&]+)")
_WEB_TOKEN = re.compile(r"eyJ[\w-]{8,}(\.[\w-]+){0,4}")  # JSON in base64, as in a JWT


def _parameter(text: str) -> str:
    name, _, value = text.partition("=")
    if not value.strip("="):  # a bare token, perhaps with base64's padding
        return HIDDEN if len(name) >= _SHORTEST_SECRET and name not in _HARMLESS_PARAMETERS else text
    if name in _HARMLESS_PARAMETERS:
        inner = unquote(unquote(value))  # it may be a signed URL itself
        is_secret = redact_url(inner) != inner
    else:
        is_secret = len(value) >= _SHORTEST_SECRET or bool(SECRET_NAME.fullmatch(name))
    return f"{name}={HIDDEN}" if is_secret else text


def _query(text: str) -> str:
    return re.sub(r"[^&;]+", lambda found: _parameter(found[0]), text)


def hide_path_tokens(path: str) -> str:
    """As content delivery networks sign paths: `/exp=…~hmac=…/`, or a JWT for a folder's name."""
    path = _PAIR_IN_PATH.sub(lambda pair: f"{pair[1]}={HIDDEN}" if SECRET_NAME.fullmatch(pair[1]) else pair[0], path)
    return _WEB_TOKEN.sub(HIDDEN, path)


def redact_url(url: str) -> str:
    """Without its user and password, and with all that may be secret hidden."""
    scheme, _, rest = split_credentials(url) if "://" in url.partition("?")[0] else ("", "", url)
    rest, hash_mark, fragment = rest.partition("#")
    path, question_mark, query = rest.partition("?")
    path = hide_path_tokens(re.sub(r"(?<=://)[^/]*@", "", path))  # a proxy's path may hold another URL
    route, route_mark, route_query = fragment.partition("?")
    route = _query(route) if "=" in route and not route.startswith(("/", "!")) else hide_path_tokens(route)
    return f"{scheme}{path}{question_mark}{_query(query)}{hash_mark}{route}{route_mark}{_query(route_query)}"


def _address_in_text(found: re.Match[str]) -> str:
    url = found[0].rstrip(_CLOSING_MARKS)
    return redact_url(url) + found[0][len(url) :]


def secrets_in(url: str) -> list[str]:
    """The hidden parts of a URL, which a site or a library may repeat on their own."""
    shown = redact_url(url)
    pieces = re.split(r"[/?#&;~=]", split_credentials(url)[2])
    hidden = [piece for piece in pieces if len(piece) >= _SHORTEST_UNMISTAKABLE and piece not in shown]
    return [split_credentials(url)[1].partition(":")[2], *hidden]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Redacts every URL in the text, and hides the given secrets wherever they stand."""
    text = _ADDRESS.sub(_address_in_text, text)
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN).replace(unquote(secret), HIDDEN)
    return text
