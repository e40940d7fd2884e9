import inspect
import re

import pytest

import negenv
from negenv import api

PUBLIC_FUNCTIONS = [getattr(api, name) for name in api.__all__ if name != "load_training_options"]


@pytest.mark.parametrize(
    "function", [*PUBLIC_FUNCTIONS, negenv.load_agent], ids=lambda function: function.__name__
)
def test_docstring_describes_parameters_result_and_errors(function):
    docstring = inspect.getdoc(function)
    signature = inspect.signature(function)
    arguments_section = docstring.partition("Args:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^    \**(\w+):", arguments_section, re.MULTILINE) == list(signature.parameters)
    assert ("Returns:\n" in docstring) == (signature.return_annotation is not None)
    assert "Raises:\n    NegenvError: " in docstring


def test_every_public_name_is_importable_and_listed_by_dir():
    for name in negenv.__all__:
        assert getattr(negenv, name).__name__ == name
        assert name in dir(negenv)
