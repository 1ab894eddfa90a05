"""Keeping the secrets in a storage's URL out of all that is shown."""

import re
from urllib.parse import unquote

_SECRET = r"(?i)[?&;][^=?&;]*(?:pass|pwd|token|secret|key|odbc_connect)[^=&;]*=([^&]+)"
# A user's name may hold an @, and a password anything, so it runs from the first colon to the last @.
_PASSWORD = r"://[^:/]*:(.+)@"


def _secrets(url: str) -> list[tuple[int, int]]:
    in_query = [match.span(1) for match in re.finditer(_SECRET, url)]
    # An @ in the query's secrets is not the one that ends the password, unless there is no other.
    address = url[: in_query[0][0]] if in_query and "@" in url[: in_query[0][0]] else url
    password = re.search(_PASSWORD, address)
    if password is None:
        return in_query
    return [password.span(1), *(span for span in in_query if span[0] > password.end(1))]


def masked(storage: object) -> object:
    """A URL with any password or token as ***; anything else as it is."""
    if not isinstance(storage, str) or "://" not in storage:
        return storage
    for start, end in reversed(_secrets(storage)):
        storage = f"{storage[:start]}***{storage[end:]}"
    return storage


class Url(str):
    """Shows no password in a `repr`, such as that of a pipeline around the search."""

    def __repr__(self) -> str:
        return repr(masked(self[:]))


def without_secrets(text: str, url: str) -> str:
    """A library's message about `url`. One that misread the URL may quote any piece of a password."""
    secrets = [url[start:end] for start, end in _secrets(url)]
    pieces = {piece for secret in secrets for piece in (secret, unquote(secret), *re.split("[@:/?]", secret))}
    for piece in sorted(filter(None, pieces), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(piece)}(?!\w)", "***", text)
    return text
