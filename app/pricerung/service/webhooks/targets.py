"""Where a webhook may point: public addresses, and the networks that the operator allows."""

import socket
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx

from pricerung.errors import InputError

Networks = Sequence[IPv4Network | IPv6Network]
_CARRY_IPV4 = [IPv6Network(net) for net in ("::ffff:0:0/96", "64:ff9b::/96")]


def check_url(text: str, allowed: Networks) -> httpx.URL:
    """Refuse what the URL alone gives away. Names are looked up at each delivery instead."""
    try:
        url = httpx.URL(text)
        host = url.raw_host.decode().encode("idna").decode()
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InputError(f"The webhook's URL cannot be read: {error}.") from None
    if url.scheme not in ("http", "https") or not host or not 0 < (url.port or 1) < 65536:
        raise InputError("A webhook's URL must be http:// or https://, a host and a valid port.")
    if url.userinfo:
        raise InputError(
            "A webhook's URL may not hold a user name or password.",
            "Check each message's signature instead.",
        )
    local = f".{host.rstrip('.')}".endswith(".localhost")
    with suppress(socket.gaierror):
        for address in _addresses("127.0.0.1" if local else host, socket.AI_NUMERICHOST):
            if not _may_reach(address, allowed):
                raise _refusal(address)
    return url


def resolve(url: httpx.URL, allowed: Networks) -> list[str]:
    """The addresses to connect to. A second look-up could answer otherwise, so there is none."""
    addresses = _addresses(url.raw_host.decode())
    permitted = [address for address in addresses if _may_reach(address, allowed)]
    if not permitted:
        raise _refusal(addresses[0])
    return permitted


def _may_reach(text: str, allowed: Networks) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        carries = any(address in net for net in _CARRY_IPV4)
        address = IPv4Address(address.packed[-4:]) if carries else address.sixtofour or address
    site_local = isinstance(address, IPv6Address) and address.is_site_local
    special = address.is_multicast or address.is_reserved or site_local
    return (address.is_global and not special) or any(address in net for net in allowed)


def _refusal(address: str) -> InputError:
    return InputError(
        f"The webhook points at {address}, a private, loopback or link-local address.",
        "Use a public address, or have the operator list this one's network in "
        "PRICERUNG_WEBHOOK_NETWORKS.",
    )


def _addresses(host: str, flags: int = 0) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=flags)
    return [str(entry[4][0]) for entry in found]
