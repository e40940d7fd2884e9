from pathlib import Path
from xml.etree import ElementTree

import pytest

from negenv import NegenvError
from negenv.scenarios.formats.ws_agreement import NAMESPACE, format_agreement, read_template_issues
from negenv.scenarios.issues import DiscreteIssue, RangeIssue
from tests.scenarios.formats.ws_templates import TEMPLATE


def read_issues(text, encoding="utf-8"):
    Path("template.xml").write_text(text, encoding)
    return read_template_issues(Path("template.xml"))


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_creation_constraints_become_issues(encoding):
    assert read_issues(TEMPLATE.replace("UTF-8", encoding), encoding) == {
        "Price": {"range": [0.5, 4]},
        "CPUs": {"range": [1, 64], "step": 1},
        "Region": {"values": ["Zürich", "R&D"]},
    }


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ('<xs:maxInclusive value="4"/>', "", "Item 'Price': .* there is no maxInclusive"),
        ('"0.5"', '"0,5"', "minInclusive should be a number, not '0,5'"),
        ('"0.5"', '"9"', "issues.Price: a range needs finite bounds in ascending order"),
        ('Name="CPUs"', 'Name="Price"', "needs a `Name` of its own"),
        ("<wsag:Template", '<!DOCTYPE t [<!ENTITY a "b">]><wsag:Template', "may not have a DOCTYPE"),
        ("</wsag:Template>", "", "not valid XML"),
    ],
)
def test_invalid_template_is_rejected(old_text, new_text, message):
    with pytest.raises(NegenvError, match=message):
        read_issues(TEMPLATE.replace(old_text, new_text))


@pytest.mark.parametrize(
    ("is_accepted", "tag", "initiator", "provider"),
    [
        (True, "Agreement", "A&B", "AgreementInitiator"),
        (False, "AgreementOffer", "buyer", "AgreementResponder"),
    ],
)
def test_agreement_has_the_parties_and_keeps_text_as_text(is_accepted, tag, initiator, provider):
    issues = [RangeIssue("Price", 0, 1, unit="€"), DiscreteIssue('"><x\x01', ("</a>]]>",))]
    offer = {"Price": 0.00005, '"><x\x01': "</a>]]>"}
    root = ElementTree.fromstring(format_agreement(issues, offer, ("buyer", "A&B"), is_accepted).encode())
    assert root.tag == f"{{{NAMESPACE}}}{tag}"
    assert root.findtext("{*}Context/{*}AgreementInitiator") == initiator
    assert root.findtext("{*}Context/{*}ServiceProvider") == provider
    terms = root.iterfind("{*}Terms/{*}All/{*}ServiceDescriptionTerm")
    assert [(term.get(f"{{{NAMESPACE}}}Name"), term[0].text, term[0].get("unit")) for term in terms] == [
        ("Price", "0.00005", "€"),
        ('"><x\\x01', "</a>]]>", None),
    ]
