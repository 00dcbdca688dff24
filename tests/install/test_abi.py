"""Programs built against the last release must work with these libraries."""

import re
import shutil

import pytest

from tests.install import abi
from tests.install.tools import sh


def test_the_interface_is_compatible_with_the_release(whole):
    for part, description in abi.describe_installed(whole).items():
        assert not abi.breaks((abi.BASELINES / f"{part}.xml").read_text(), description)


FUNCTIONS = """
#include <twite/extend.h>
twite_status twite_model_open(const char *p, const twite_model_options *o, twite_model **m,
                              twite_error *e) { return 0; }
void twite_model_free(twite_model *model) {}
"""
GROWTH = ("} twite_model_options;", r"void *more; \g<0>")
CHANGES = {
    "growth": (False, GROWTH),
    "growth of the delegate's table": (False, ("} twite_delegate;", r"void *more; \g<0>")),
    "a new function": (False, (r"void twite_model_free.*{}", r"\g<0> void twite_more(void) {}")),
    "a new status": (False, ("} twite_status;", r"TWITE_MORE \g<0>")),
    "a lost function": (True, (r"void twite_model_free.*{}", "")),
    "another argument": (True, (r"(twite_model_free.twite_model .model)", r"\1, int more")),
    "a status renumbered": (True, ("TWITE_LIMIT = 3", "TWITE_LIMIT = 9")),
    "a field in the middle": (True, ("size_t memory_limit;", r"size_t more; \g<0>")),
    "a field in the padding": (True, ("} twite_operator;", r"bool more; \g<0>")),
    "growth with no size": (True, ("} twite_allocator;", r"void *more; \g<0>")),
    "a break behind growth": (True, GROWTH, (r"void \(.close\)", r"void *more; \g<0>")),
}


def describe_edited(prefix, folder, edits):
    shutil.copytree(prefix / "include", folder)
    (folder / "library.c").write_text(FUNCTIONS)
    for pattern, replacement in edits:
        for file in folder.rglob("*.[ch]"):
            file.write_text(re.sub(pattern, replacement, file.read_text()))
    sh("cc", "-g", "-shared", "-fPIC", f"-I{folder}", "-o", folder / "l.so", folder / "library.c")
    return abi.describe(folder / "l.so", folder.glob("twite/*.h"))


@pytest.mark.parametrize("change", CHANGES)
def test_the_comparison_tells_a_break_from_an_addition(whole, tmp_path, change):
    is_break, *edits = CHANGES[change]
    old, new = (
        describe_edited(whole, tmp_path / "old", []),
        describe_edited(whole, tmp_path / "new", edits),
    )
    assert old != new
    report = abi.breaks(old, new)
    assert bool(report) == is_break, report
