"""Keeping credentials and URL signatures out of tables and messages."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

_SECRET_PARAMETER = re.compile(
    r"(?i)x-(amz|goog)-.*|.*(sig|token|secret|passw|credential|auth|hmac|jwt|session|accessid|key).*"
    r"|expires?|exp|policy|hdnts|hdnea|md5|hash|pwd?|pass|s[etprv]|spr|sk[a-z]+"
)
_HARMLESS_PARAMETERS = frozenset({"v", "list", "id", "file", "name", "path", "endpoint_override"})
_LONGEST_HARMLESS_VALUE = 15
HIDDEN = "…"


def _hide_value(match: re.Match[str]) -> str:
    name, value = match[2], match[3]
    is_secret = _SECRET_PARAMETER.fullmatch(name) or (
        len(value) > _LONGEST_HARMLESS_VALUE and name not in _HARMLESS_PARAMETERS
    )
    return f"{match[1]}{name}={HIDDEN}" if is_secret else match[0]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Drops the user and password of every URL in the text, and hides query values that may be secret."""
    for secret in secrets:
        if len(secret) > 3:
            text = text.replace(secret, HIDDEN).replace(unquote(secret), HIDDEN)
    text = re.sub(r"(?<=://)[^/\s?#]*@", "", text)
    return re.sub(r"([?&;])([\w.%\[\]-]+)=([^&\s'\"#]*)", _hide_value, text)
