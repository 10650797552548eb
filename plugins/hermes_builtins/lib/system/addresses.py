"""What kind of place an IP address is."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal

# Where clouds serve a machine's credentials, besides the link-local ranges.
METADATA = frozenset(map(ip_address, ("100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fd20:ce::254")))
CARRY_AN_IPV4 = [ip_network(prefix) for prefix in ("::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96")]


def kind_of(written: str) -> Literal["public", "private", "metadata"]:
    address = ip_address(written.partition("%")[0])
    if isinstance(address, IPv6Address):
        carries = any(address in network for network in CARRY_AN_IPV4)
        address = IPv4Address(int(address) & 0xFFFFFFFF) if carries else address.sixtofour or address
    if address.is_link_local or address in METADATA:
        return "metadata"
    is_special = address.is_multicast or address.is_reserved or getattr(address, "is_site_local", False)
    return "public" if address.is_global and not is_special else "private"
