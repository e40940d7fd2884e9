"""Encodings, optional elements and irregular values in Genius files."""

import pytest

from negenv import NegenvError, load_scenario
from tests.scenarios.samples import SAMPLE_FILES_DIRECTORY, copy_edited_sample, copy_sample

ORIGINAL_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'


def write_domain(declared_encoding, file_encoding, issue_name, byte_order_mark=""):
    """The sample domain has a comment before its declaration, a bare `&`, and attributes with no space."""
    directory = copy_sample("genius")
    attribute = f" encoding = '{declared_encoding}'" if declared_encoding else ""
    text = (directory / "b.xml").read_text("utf-8").replace(" Área ", issue_name)
    text = text.replace(ORIGINAL_DECLARATION, f"<?xml version='1.0'{attribute} ?>")
    (directory / "b.xml").write_text(byte_order_mark + text, file_encoding, newline="\r\n")
    return directory


@pytest.mark.parametrize("encoding_option", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    ("declared_encoding", "file_encoding", "issue_name", "byte_order_mark"),
    [
        ("ISO-8859-1", "latin-1", "qualité", ""),
        ("ISO-8859-15", "iso8859-15", "coût €", ""),
        ("windows-1251", "cp1251", "цена", ""),
        ("Shift_JIS", "shift_jis", "価格表", ""),
        ("UTF-8", "utf-8", "qualité", ""),
        ("UTF-16", "utf-16-le", "価格", "\ufeff"),
        ("UTF-16", "utf-16-be", "価格", "\ufeff"),
        ("UTF-16LE", "utf-16-le", "価格", ""),
        (None, "utf-16-le", "価格", "\ufeff"),
        (None, "utf-8", "価格", "\ufeff"),
        # Saved as UTF-8 under an outdated or unknown declaration.
        ("ISO-8859-1", "utf-8", "qualité", ""),
        ("UTF-16", "utf-8", "qualité", ""),
        ("ANSI", "utf-8", "qualité", ""),
    ],
)
def test_malformed_file_is_decoded_by_its_own_encoding(
    declared_encoding, file_encoding, issue_name, byte_order_mark, encoding_option
):
    directory = write_domain(declared_encoding, file_encoding, issue_name, byte_order_mark)
    for path in (directory, directory / "b.xml"):
        scenario = load_scenario(path, encoding=encoding_option)
        offer = {issue_name: "city&region", "Years": 2, "Rent": 200}
        assert scenario.utilities(offer) == pytest.approx((0.1, 0.55))


@pytest.mark.parametrize("issue_name", ["coût €", "coûts €"])  # an odd and an even file size
@pytest.mark.parametrize("declared_encoding", [None, "UTF-8", "UTF-16", "ANSI", "hex"])
def test_encoding_option_applies_without_a_usable_declaration(declared_encoding, issue_name):
    directory = write_domain(declared_encoding, "cp1252", issue_name)
    with pytest.raises(NegenvError, match=r"b\.xml: .*`encoding` option"):
        load_scenario(directory)
    assert load_scenario(directory, encoding="cp1252").issue_names[0] == issue_name


def test_declaration_inside_a_comment_is_ignored():
    directory = write_domain(None, "cp1252", "coût €")
    content = (directory / "b.xml").read_bytes()
    (directory / "b.xml").write_bytes(b'<!-- <?xml version="1.0" encoding="cp1251"?> -->' + content)
    assert load_scenario(directory, encoding="cp1252").issue_names[0] == "coût €"


@pytest.mark.parametrize(
    "following_tag", ["<objective", '<weight index="1"', "<evaluator ftype", "</utility_sp"]
)
def test_reservation_and_discount_are_read_at_any_depth(following_tag):
    directory = copy_edited_sample("genius", "landlord.xml", '<discount_factor value="s"/>', "")
    text = (directory / "landlord.xml").read_text("utf-8")
    elements = '<reservation value="0.6"/><discount_factor value="0.7"/>'
    (directory / "landlord.xml").write_text(text.replace(following_tag, elements + following_tag), "utf-8")
    scenario = load_scenario(directory)
    assert (scenario.reservations, scenario.discounts) == ((0.25, 0.6), (0.8, 0.7))


def test_nested_reservation_is_read_in_a_nonlinear_profile():
    directory = copy_edited_sample(
        "nonlinear", "one.xml", "</utility>", '</utility><reservation value="0.6"/>'
    )
    assert load_scenario(directory).reservations == (0.6, 0)


@pytest.mark.parametrize(("tag", "value"), [("reservation", "0.25"), ("discount_factor", "0.8")])
def test_repeated_parameter_must_have_one_value(tag, value):
    def add_element(added_value):
        return copy_edited_sample(
            "genius", "a_domain_tenant.xml", '<item index="2"', f'<{tag} value="{added_value}"/><item'
        )

    assert load_scenario(add_element(value)) == load_scenario(SAMPLE_FILES_DIRECTORY / "genius")
    with pytest.raises(NegenvError, match=f"<{tag}> has the value {value}, but the one on line 10 has 0.5"):
        load_scenario(add_element(0.5))


@pytest.mark.parametrize("value", ["0,9", "90%"])
def test_mistyped_discount_is_rejected(value):
    with pytest.raises(
        NegenvError, match=f"line 16: <discount_factor>: `value` should be a number, not '{value}'"
    ):
        load_scenario(copy_edited_sample("genius", "landlord.xml", '"s"', f'"{value}"'))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<utility_space>", '<utility_space type="any" number_of_issues="9">'),
        ('park " evaluation="0"', 'park " evaluation="0.000009" description="negligible"'),
        (
            "</objective>",
            '</objective><similarity_function><criteria_function weight="1"/></similarity_function>',
        ),
        ('value="s"', 'value=""'),
    ],
)
def test_element_or_attribute_has_no_effect(old, new):
    assert load_scenario(copy_edited_sample("genius", "landlord.xml", old, new)) == load_scenario(
        SAMPLE_FILES_DIRECTORY / "genius"
    )


def test_constant_evaluator():
    directory = copy_edited_sample(
        "genius", "landlord.xml", '"triangular" parameter0="100"', '"constant" parameter0="0.5"'
    )
    utilities = load_scenario(directory).utilities({" Área ": "city&region", "Years": 2, "Rent": 130})
    assert utilities[1] == pytest.approx(0.2 + 0.7 * 0.5)


def test_empty_domain_file_is_named():
    directory = copy_sample("genius")
    (directory / "b.xml").write_text("")
    with pytest.raises(NegenvError, match=r"these files hold no domain: b\.xml, pareto\.xml"):
        load_scenario(directory)
