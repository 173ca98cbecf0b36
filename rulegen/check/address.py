"""A database URL, and how to speak of it without giving its password away."""

import re
from dataclasses import dataclass
from urllib.parse import quote, quote_plus

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from rulegen.errors import RulegenError

# The drivers that rulegen's extras install, for a URL that names none.
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
# Any other parameter of a URL may be a secret.
_PUBLIC = ("host", "port", "unix_socket", "user", "dbname")
_SECRET = r"pass|pwd|secret|token|key|credential|connect$|dsn"


@dataclass(frozen=True, repr=False)
class Address:
    url: URL

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            url = None
        # After a bare @ in a password, the rest of it would pass for the host.
        if url is None or (url.password and text.split(":", 2)[2].count("@") > 1):
            raise RulegenError(
                "The database URL is not of the form dialect://user:password@host/database. "
                "Write an @ in the password as %40."
            )
        return cls(url.set(drivername=_DRIVERS.get(url.drivername, url.drivername)))

    def __str__(self) -> str:
        url = self.url
        public = {key: value for key, value in url.query.items() if key in _PUBLIC}
        shown = URL.create(
            url.get_backend_name(), url.username, None, url.host, url.port, url.database
        )
        query = "&".join(f"{key}={value}" for key, value in public.items())
        return f"{shown}?{query}" if query else str(shown)

    def hide(self, message: str) -> str:
        """The message of a driver, without any secret that it repeats."""
        secrets = [self.url.password or ""]
        for key, values in self.url.normalized_query.items():
            if re.search(_SECRET, key, re.IGNORECASE):
                secrets += values
                # An ODBC or libpq string holds settings of its own.
                secrets += re.findall(
                    r"(?i)(?:pwd|password)=([^; ]+)", ";".join(values)
                )
        forms = {
            form
            for secret in filter(None, secrets)
            for form in (
                secret,
                repr(secret)[1:-1],
                quote(secret, ""),
                quote_plus(secret),
            )
        }
        for form in sorted(forms, key=len, reverse=True):
            message = message.replace(form, "***")
        return message
