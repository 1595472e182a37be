"""The packets described: as a table for people, and as a protocol file for FlightGear."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from loftline.errors import InputError
from loftline_client.bridge.packets import COMMANDS, EVENT_KINDS, Packets

FLIGHTGEAR_BYTES = 16384  # the buffer of its generic protocol


def layout_table(packets: Packets) -> str:
    """Each field's place in the vector, from 1 as MATLAB counts, and its offset in bytes."""
    lines = [f"Every field is a {packets.bits}-bit {packets.byte_order}-endian float, with no header or padding."]
    for title, fields in (("To the bridge", packets.request), ("From the bridge", packets.reply)):
        lines += ["", f"{title}: {len(fields)} fields, {len(fields) * packets.width} bytes", "Index  Offset  Field"]
        for place, (group, label) in enumerate(fields):
            lines.append(f"{place + 1:5}  {place * packets.width:6}  {group:14}{label}".rstrip())
    if packets.commands:
        lines += ["", "A command is " + ", ".join(f"{code} for {verb or 'none'}" for code, verb in enumerate(COMMANDS))]
    if packets.health:
        lines += ["", "An event's kind is " + ", ".join(f"{k} for {kind}" for k, kind in enumerate(EVENT_KINDS, 1))]
    return "\n".join(lines)


def flightgear_protocol(packets: Packets) -> str:
    """For the generic protocol. Properties are numbered, since FlightGear allows few characters in their names."""
    if packets.byte_order != "big":
        raise InputError("FlightGear's generic protocol is big-endian by default: add --byte-order big")
    if (size := max(len(packets.request), len(packets.reply)) * packets.width) > FLIGHTGEAR_BYTES:
        fits_in_32_bits = size * 32 <= FLIGHTGEAR_BYTES * packets.bits
        raise InputError(
            f"this spec's reply needs {size:,} bytes, and FlightGear's buffer holds {FLIGHTGEAR_BYTES:,}: "
            f"use {'--bits 32, or ' if fits_in_32_bits else ''}fewer inputs or outputs"
        )
    root = Element("PropertyList")
    generic = SubElement(root, "generic")
    for direction, folder, fields in (("output", "request", packets.request), ("input", "reply", packets.reply)):
        section, seen = SubElement(generic, direction), Counter[str]()
        SubElement(section, "binary_mode").text = "true"
        for group, label in fields:
            node = f"/loftline/{folder}/{group.replace('_', '-')}[{seen[group]}]"
            seen[group] += 1
            chunk = SubElement(section, "chunk")
            SubElement(chunk, "name").text = f"{group} {label}".strip()
            SubElement(chunk, "type").text = "double" if packets.bits == 64 else "float"
            SubElement(chunk, "node").text = "/sim/time/elapsed-sec" if (folder, group) == ("request", "t") else node
    indent(root)
    return str(tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")
