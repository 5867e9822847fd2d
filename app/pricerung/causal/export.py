"""Any graph as DOT or GraphML. Names are escaped, so they stay text."""

import re
from collections.abc import Iterable, Mapping
from xml.etree import ElementTree

Attributes = Mapping[str, str | float | bool | None]
Edges = Iterable[tuple[str, str, Attributes]]

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_dot(nodes: Iterable[str], edges: Edges) -> str:
    """Edges are (parent, child, attributes); an attribute that is None is left out."""
    lines = [f"  {_quoted(node)};" for node in nodes]
    for parent, child, attributes in edges:
        listed = ", ".join(f"{k}={_quoted(v)}" for k, v in attributes.items() if v is not None)
        lines.append(f"  {_quoted(parent)} -> {_quoted(child)}{f' [{listed}]' if listed else ''};")
    return "\n".join(["digraph {", *lines, "}\n"])


def to_graphml(nodes: Iterable[str], edges: Edges) -> str:
    """Edges are (parent, child, attributes); an attribute that is None is left out."""
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    graph = ElementTree.Element("graph", edgedefault="directed")
    types: dict[str, str] = {}
    for node in nodes:
        ElementTree.SubElement(graph, "node", id=_text(node))
    for parent, child, attributes in edges:
        edge = ElementTree.SubElement(graph, "edge", source=_text(parent), target=_text(child))
        for key, value in attributes.items():
            if value is not None:
                types[key] = {bool: "boolean", str: "string"}.get(type(value), "double")
                ElementTree.SubElement(edge, "data", key=key).text = _text(value)
    for key, kind in types.items():
        about = {"id": key, "for": "edge", "attr.name": key, "attr.type": kind}
        ElementTree.SubElement(root, "key", about)
    root.append(graph)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _text(value: str | float | bool) -> str:
    """Control characters, which XML cannot hold, are spelt out so that names stay distinct."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _quoted(value: str | float | bool) -> str:
    escaped = _text(value).replace("\\", "\\\\").replace('"', '\\"')
    return '"' + escaped.replace("\n", "\\n").replace("\r", "\\r") + '"'
