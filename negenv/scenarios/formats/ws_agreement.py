"""WS-Agreement XML: an agreement as a document, and the creation constraints of a template as issues."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from negenv.errors import NegenvError, add_error_context
from negenv.scenarios.formats.genius.xml_encoding import read_xml_text
from negenv.scenarios.formats.native.reader import read_issues
from negenv.scenarios.issues import Issue, Offer, parse_number
from negenv.text import escape_control_characters
from negenv.utils.hashing import compute_digest

NAMESPACE = "http://schemas.ggf.org/graap/2007/03/ws-agreement"
TERM_NAMESPACE = "urn:negenv:terms"
"""WS-Agreement leaves the language of a term's content to each domain."""

_SERVICE_NAME = "service"
_INVALID_XML_CHARACTER = re.compile("[\ud800-\udfff\ufffe\uffff]")
_INTEGER_TYPE = re.compile(r"(?i)(int|integer|long|short|byte)$")


def format_agreement(
    issues: Sequence[Issue], offer: Offer, parties: tuple[str, str], is_accepted: bool
) -> str:
    """Return an `Agreement` or an `AgreementOffer`. `parties` are the user and the counterparty."""
    # The initiator is the party that made the offer.
    initiator, responder = parties[::-1] if is_accepted else parties
    root = Element(
        "wsag:Agreement" if is_accepted else "wsag:AgreementOffer",
        {
            "xmlns:wsag": NAMESPACE,
            "xmlns:negenv": TERM_NAMESPACE,
            "wsag:AgreementId": compute_digest(ascii((parties, offer)).encode()),
        },
    )
    context = SubElement(root, "wsag:Context")
    SubElement(context, "wsag:AgreementInitiator").text = _make_xml_safe(initiator)
    SubElement(context, "wsag:AgreementResponder").text = _make_xml_safe(responder)
    is_user_provider = bool(re.search("(?i)seller|vendor|provider|supplier", parties[0]))
    provider = "AgreementResponder" if is_user_provider == is_accepted else "AgreementInitiator"
    SubElement(context, "wsag:ServiceProvider").text = provider

    terms = SubElement(SubElement(root, "wsag:Terms"), "wsag:All")
    for issue in issues:
        attributes = {"wsag:Name": _make_xml_safe(issue.name), "wsag:ServiceName": _SERVICE_NAME}
        term = SubElement(terms, "wsag:ServiceDescriptionTerm", attributes)
        element = SubElement(term, "negenv:Value", {"unit": _make_xml_safe(issue.unit)} if issue.unit else {})
        value = offer[issue.name]
        text = np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value)
        element.text = _make_xml_safe(text)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def is_template(path: Path, encoding: str = "utf-8") -> bool:
    if path.suffix.lower() != ".xml" or not path.is_file():
        return False
    with add_error_context(path):
        return bool(re.search(r"<([\w.-]+:)?Template[\s>]", read_xml_text(path, encoding)))


def read_template_issues(path: Path, encoding: str = "utf-8") -> dict[str, dict[str, Any]]:
    """Return the `issues` of a native scenario: one for each `Item` of the creation constraints."""
    with add_error_context(path):
        text = read_xml_text(path, encoding)
        if "<!DOCTYPE" in text:
            raise NegenvError("a template may not have a DOCTYPE, which can define entities. Remove it")
        try:
            root = ElementTree.fromstring(text.lstrip())
        except ElementTree.ParseError as error:
            raise NegenvError(f"not valid XML: {error}") from None
        issues = {}
        for item in _iterate_elements(root, "Item"):
            name = _get_attribute(item, "Name")
            if not name or name in issues:
                raise NegenvError(f"each Item needs a `Name` of its own, but one has {name!r:.80}")
            with add_error_context(f"Item {name!r:.80}"):
                issues[name] = _read_constraint(item)
        if not issues:
            raise NegenvError("the template has no Item in its CreationConstraints, so it defines no issue")
        read_issues({"issues": issues, "parties": {}})  # Raises for invalid bounds or values.
    return issues


def _read_constraint(item: Element) -> dict[str, Any]:
    if values := [_get_attribute(facet, "value") for facet in _iterate_elements(item, "enumeration")]:
        return {"values": values}
    bases = [_get_attribute(element, "base") for element in _iterate_elements(item, "restriction")]
    is_integer = any(map(_INTEGER_TYPE.search, bases))
    bounds = [_read_bound(item, "min", is_integer), _read_bound(item, "max", is_integer)]
    if is_integer:
        return {"range": bounds, "step": 1}
    for facet in _iterate_elements(item, "fractionDigits"):
        digits = _read_number(facet)
        if digits not in range(10):
            raise NegenvError(f"expected fractionDigits from 0 to 9, not {digits:g}")
        return {"range": bounds, "step": 10**-digits}
    return {"range": bounds}


def _read_bound(item: Element, side: str, is_integer: bool) -> float:
    for facet in _iterate_elements(item, f"{side}Inclusive"):
        return _read_number(facet)
    for facet in _iterate_elements(item, f"{side}Exclusive"):
        if not is_integer:
            raise NegenvError(
                f"a range of an issue includes its bounds, so replace {side}Exclusive with {side}Inclusive"
            )
        return _read_number(facet) + (1 if side == "min" else -1)
    raise NegenvError(
        f"expected `enumeration` values, or a lower and an upper bound, but there is no {side}Inclusive"
    )


def _read_number(facet: Element) -> float:
    text = _get_attribute(facet, "value")
    number = parse_number(text)
    if not np.isfinite(number):
        raise NegenvError(f"{_get_local_name(facet.tag)} should be a number, not {text!r:.80}")
    return int(number) if number.is_integer() else number


def _iterate_elements(root: Element, local_name: str) -> Iterator[Element]:
    """Namespaces are ignored, since the drafts of the standard each had their own."""
    return (element for element in root.iter() if _get_local_name(element.tag) == local_name)


def _get_attribute(element: Element, local_name: str) -> str:
    values = (value for name, value in element.attrib.items() if _get_local_name(name) == local_name)
    return next(values, "").strip()


def _get_local_name(name: str) -> str:
    return name.rpartition("}")[2]


def _make_xml_safe(text: str) -> str:
    """XML 1.0 cannot hold control characters or surrogates, even as references."""
    return _INVALID_XML_CHARACTER.sub("\ufffd", escape_control_characters(text))
