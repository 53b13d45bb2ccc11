"""A broker's URL, taken apart. No message here quotes it: in a malformed one, any part may be the password."""

import os
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from isapca_host.errors import UserError

PASSWORD_VARIABLE = "ISAPCA_MQTT_PASSWORD"

_FORM = "mqtt[s]://[USER@]HOST[:PORT][/PREFIX][?OPTION=VALUE&...]"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TLS_FILES = ("ca", "cert", "key")
_CHOICES = {"protocol": ("5", "3.1.1"), "channels": ("no", "yes"), "values": ("yes", "no")}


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
            raise UserError(f"cannot load {loading} (PEM) for the MQTT broker: {error.strerror}") from None
        return context


def parse(url: str) -> Address:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        parts = None
    # An @ past the host means that a /, ? or # in the password cut the URL in the wrong place.
    if not parts or not parts.hostname or parts.scheme not in _PORTS or "#" in url or "@" in parts.path + parts.query:
        raise UserError(
            f"the MQTT address must look like {_FORM}, with any @, /, ? or # in a part percent-encoded. "
            f"The password can go in {PASSWORD_VARIABLE} instead"
        )
    prefix = unquote(parts.path).strip("/") or "isapca"
    if prefix.startswith("$") or set(prefix) & set("+#") or not prefix.isprintable():
        raise UserError("the MQTT topic prefix cannot start with $, or hold +, # or control characters")
    options = dict(parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True))
    _check(options, parts.scheme)
    user = unquote(parts.username or "") or None
    password = unquote(parts.password or "") or None
    if password and not user:
        raise UserError(f"an MQTT password needs a user: {_FORM}")
    password = password or (os.environ.get(PASSWORD_VARIABLE) if user else None)
    return Address(parts.scheme, parts.hostname, port or _PORTS[parts.scheme], prefix, options, user, password)


def _check(options: dict[str, str], scheme: str) -> None:
    if set(options) - {*_TLS_FILES, *_CHOICES}:
        raise UserError(f"the MQTT address has an unknown option: it takes {', '.join([*_TLS_FILES, *_CHOICES])}")
    for name, choices in _CHOICES.items():
        if options.setdefault(name, choices[0]) not in choices:
            raise UserError(f"the MQTT option {name} is {' or '.join(choices)}")
    if scheme != "mqtts" and set(options) & set(_TLS_FILES):
        raise UserError("the MQTT options ca, cert and key need mqtts://, since mqtt:// is not encrypted")
    if "key" in options and "cert" not in options:
        raise UserError("the MQTT option key needs cert too")
