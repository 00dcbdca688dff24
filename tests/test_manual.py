"""The manual's examples run, its links lead somewhere, and its C reference is whole."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, twite

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(sh|c|python)\n(.*?)^```", re.M | re.S)
# What an example in C may take for granted, unless it is a whole program.
PROGRAM = """#include <stdio.h>
#include <twite/twite.h>
%s
int main(void) {
  twite_error error;
  twite_model *model = NULL;
  twite_session *session = NULL;
  bool failed;
  %s
  if (failed) puts(error.message);
  twite_session_free(session);
  twite_model_free(model);
  return failed;
}
"""
LIBRARIES = [
    BUILD / f"libtwite{part}.a" for part in ("_generate", "_package", "_plugin", "_media", "")
]


def succeed(*command):
    paths = {"PATH": f"{BUILD}:{os.environ['PATH']}", "TWITE_DELEGATE_PATH": f"{BUILD}/delegates"}
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | paths, check=False
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def run_c(code):
    if re.search(r"^twite_status \w+\(", code, re.M):  # Functions for an app to call.
        code += "int main(void) { return 0; }\n"
    if "main(" not in code:
        include = re.compile("^#include.*", re.M)
        code = PROGRAM % ("\n".join(include.findall(code)), include.sub("", code))
    Path("example.c").write_text(code)
    system = "-lcjson", "-lzip", "-ldl", "-lm", "-lpthread"
    flags = re.search("^CMAKE_C_FLAGS:.*?=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]
    succeed(
        "cc",
        *flags.split(),
        "-Wall",
        "-Werror",
        f"-I{ROOT}/include",
        "example.c",
        *LIBRARIES,
        *system,
    )
    succeed("./a.out")


@pytest.mark.in_process  # Its programs link the library, so they could not use a sanitised one.
@pytest.mark.usefixtures("in_scratch")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples(page):
    shutil.copytree(ROOT / "demo", ".", dirs_exist_ok=True)
    assert twite("convert", "fashion.tflite", "fashion.onnx").returncode == 0
    with zipfile.ZipFile("package.zip", "w") as package:
        package.write("fashion.tflite")
        package.writestr("metadata/MANIFEST", json.dumps({"models": ["fashion.tflite"]}))
    script = ""  # A page's Python goes on from block to block.
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "sh":
            succeed("sh", "-ec", code)
        elif language == "c":
            run_c(code)
        else:
            script += code
    if script:
        succeed(sys.executable, "-c", script)


def test_links():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name} links to {name}"
            headings = re.findall("^#+ (.*)", target.read_text(), re.M) if anchor else []
            anchors = {re.sub(r"[^\w-]", "", text.lower().replace(" ", "-")) for text in headings}
            assert not anchor or anchor in anchors, f"{page.name} links to {name}#{anchor}"
    listed = (ROOT / "README.md").read_text()
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in listed]


def test_the_c_reference_has_every_call():
    headers = (ROOT / f"include/twite/{name}.h" for name in ("twite", "metadata", "media"))
    calls = set(re.findall(r"\b(twite_\w+)\(", "".join(path.read_text() for path in headers)))
    assert "twite_session_run" in calls
    assert calls <= set(re.findall(r"`(twite_\w+)`", (ROOT / "docs/c-api.md").read_text()))
