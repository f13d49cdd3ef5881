"""One build serves every Python from 3.10 on, whichever's headers it was made with."""

import re
import subprocess

from dlpk import _native


def test_arguments_are_parsed_under_the_names_that_older_pythons_need():
    symbols = subprocess.check_output(["nm", "-Du", _native.__file__], text=True)
    assert set(re.findall(r"\w*PyArg_\w+", symbols)) == {
        "_PyArg_ParseTuple_SizeT",
        "_PyArg_ParseTupleAndKeywords_SizeT",
    }
