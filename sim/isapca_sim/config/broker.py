"""A broker's URL, taken apart. No message here quotes it: in a malformed one, any part may be the password."""

import os
import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from isapca.firmware.settings import seconds

PASSWORD_VARIABLE = "ISAPCA_MQTT_PASSWORD"

_FORM = "mqtt[s]://[USER@]HOST[:PORT][/PREFIX][?OPTION=VALUE&...]"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TLS_FILES = ("ca", "cert", "key")
_CHOICES = {"protocol": ("5", "3.1.1"), "channels": ("no", "yes"), "values": ("yes", "no"), "state": ("yes", "no")}
_DEFAULTS = {"discovery": "homeassistant", "every": "10s"}
_LONGEST_EVERY, _LONGEST_PREFIX = 86400, 1000


@dataclass
class Address:
    scheme: str
    host: str
    port: int
    prefix: str
    options: dict[str, str]
    user: str | None = field(repr=False)
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def discovery(self) -> str | None:
        """Home Assistant's prefix."""
        return None if self.options["discovery"] == "no" else self.options["discovery"]

    @property
    def every(self) -> float:
        """Seconds from one retained state to the next."""
        return seconds(self.options["every"])

    def tls(self) -> ssl.SSLContext | None:
        """Checks the broker's certificate and name against the system's authorities, or against `ca` alone."""
        if self.scheme != "mqtts":
            return None
        ca, cert, key = (os.path.expanduser(self.options.get(name, "")) or None for name in _TLS_FILES)
        loading = ca
        try:
            context = ssl.create_default_context(cafile=ca)
            if cert:
                loading = f"{cert} and {key}" if key else cert
                context.load_cert_chain(cert, key)
        except OSError as error:
            raise ValueError(f"cannot load {loading} (PEM) for the MQTT broker: {error.strerror}") from None
        return context


def parse(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        parts = None
    # An @ past the host means that a /, ? or # in the password cut the URL in the wrong place.
    if not parts or not parts.hostname or parts.scheme not in _PORTS or "#" in url or "@" in parts.path + parts.query:
        raise ValueError(
            f"the MQTT address must look like {_FORM}, with any @, /, ? or # in a part percent-encoded. "
            f"The password can go in {PASSWORD_VARIABLE} instead"
        )
    prefix = unquote(parts.path).strip("/") or "isapca"
    options = _DEFAULTS | dict(parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True))
    for topic in prefix, options["discovery"]:
        if topic[:1] in "$" or set(topic) & set("+#") or not topic.isprintable() or len(topic) > _LONGEST_PREFIX:
            raise ValueError(
                f"an MQTT topic prefix cannot start with $, or hold +, # or control characters, "
                f"and has 1 to {_LONGEST_PREFIX} characters"
            )
    _check(options, parts.scheme)
    user = unquote(parts.username or "") or None
    password = unquote(parts.password or "") or None
    if password and not user:
        raise ValueError(f"an MQTT password needs a user: {_FORM}")
    password = password or (os.environ.get(PASSWORD_VARIABLE) if user else None)
    return Address(parts.scheme, parts.hostname, port or _PORTS[parts.scheme], prefix, options, user, password)


def without_password(url: str) -> str:
    """Of a URL that `parse` takes."""
    return re.sub(r"(?s)(?<=://)([^:/]*):[^/]*@", r"\1@", url, count=1)


def topic_level(name: str) -> str:
    """Percent-encodes all but letters, digits and `_.-`, so that a name is one level and never a wildcard."""
    return re.sub(r"[^\w.-]", lambda match: quote(match[0], safe="", errors="surrogatepass").replace("~", "%7E"), name)


def _check(options: dict[str, str], scheme: str) -> None:
    if set(options) - {*_TLS_FILES, *_CHOICES, *_DEFAULTS}:
        known = ", ".join([*_TLS_FILES, *_CHOICES, *_DEFAULTS])
        raise ValueError(f"the MQTT address has an unknown option: it takes {known}")
    if not re.fullmatch(r"\d+(\.\d+)?(ms|s|min|m|h|d)", options["every"]) or seconds(options["every"]) > _LONGEST_EVERY:
        raise ValueError("the MQTT option every is a duration of up to a day, such as 30s or 5min")
    for name, choices in _CHOICES.items():
        if options.setdefault(name, choices[0]) not in choices:
            raise ValueError(f"the MQTT option {name} is {' or '.join(choices)}")
    if scheme != "mqtts" and set(options) & set(_TLS_FILES):
        raise ValueError("the MQTT options ca, cert and key need mqtts://, since mqtt:// is not encrypted")
    if "key" in options and "cert" not in options:
        raise ValueError("the MQTT option key needs cert too")
