"""Drives the page in headless Chromium, from a server on this machine."""

import base64
import shutil
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.binding_models import MARKUP
from tests.metadata import appended, described

ROOT = Path(__file__).resolve().parents[2]
BUILT, SHARED = ROOT / "build/web", ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="the published models are absent")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def address():
    handler = partial(SimpleHTTPRequestHandler, directory=BUILT / "page")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))


@pytest.fixture
def page(browser, address):
    """The page with the demo's answer. It must ask only for its own files, and log no error."""
    context = browser.new_context()
    requests, errors = [], []
    context.on("request", lambda request: requests.append((request.method, request.url)))
    context.on("weberror", lambda event: errors.append(event.error))
    context.on("console", lambda line: line.type == "error" and errors.append(line.text))
    opened = context.new_page()
    opened.goto(address)
    expect(opened.locator(".best")).to_have_text("ankle boot")
    yield opened
    context.close()
    files = [path.relative_to(BUILT / "page") for path in (BUILT / "page").rglob("*")]
    assert ("GET", address + "twite.wasm") in requests
    assert set(requests) <= {("GET", f"{address}{name}") for name in ["", *files]}
    assert not errors


def wait_until(page, state):
    expect(page.locator("#results")).to_have_attribute("data-state", state)


def choose(page, slot, name, content):
    page.set_input_files(slot, {"name": name, "mimeType": "", "buffer": content})


def drop(page, files):
    """`files` has the type of each path."""
    listed = [
        [path.name, kind, base64.b64encode(path.read_bytes()).decode()]
        for path, kind in files.items()
    ]
    script = """files => {
        const dataTransfer = new DataTransfer();
        for (const [name, type, text] of files) {
            const bytes = Uint8Array.from(atob(text), letter => letter.charCodeAt(0));
            dataTransfer.items.add(new File([bytes], name, { type }));
        }
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(script, listed)


def test_the_demo_shows_its_answer_and_times(page):
    wait_until(page, "done")
    expect(page.locator(".score").first).to_have_text("ankle boot99.6%")
    assert page.inner_text("#run-time").endswith((" µs", " ms"))
    assert page.locator("#layers tr", has_text="Conv").count() == 3
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


@needs_shared
@pytest.mark.parametrize(
    ("case", "labels", "picture", "answer", "boxed"),
    [
        ("mobilenet-v2-int8", "imagenet", "coffee", "espresso", False),
        ("ssd-mobilenet-v1-uint8", "coco", "cat", "cat", True),
    ],
)
def test_dropped_files_are_run(page, case, labels, picture, answer, boxed):
    files = {
        SHARED / f"media/{labels}-labels.txt": "text/plain",
        SHARED / f"cases/tflite/{case}/model.tflite": "",
        SHARED / f"media/{picture}.jpg": "image/jpeg",
    }
    drop(page, files)
    expect(page.locator(".best")).to_have_text(answer)
    assert bool(page.locator(".box").count()) == boxed


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_labels_come_from_the_model(page, method):
    packed = {"notes": "no", "é.txt": f"{MARKUP}\r\nsecond\r\n"}
    choose(page, "#model", "labelled.tflite", appended(described(), packed, method))
    expect(page.locator(".label")).to_have_text([MARKUP, "second"])


def test_external_data_is_chosen_with_its_model(page):
    files = [BUILT / "models/weights.bin", BUILT / "models/external.onnx"]
    page.set_input_files("#model", files)
    expect(page.locator("#note")).to_contain_text("takes no picture")
    expect(page.locator("#model-name")).to_have_text("external.onnx")


def test_names_stay_text(page):
    choose(page, "#model", MARKUP, (BUILT / "models/markup.onnx").read_bytes())
    expect(page.locator("h3")).to_contain_text(MARKUP)
    wait_until(page, "done")
    expect(page.locator("#model-name")).to_have_text(MARKUP)
    expect(page.locator("#layers tr")).to_have_attribute("title", MARKUP)
    assert page.locator("main img, main b").count() == 0
    page.set_input_files("#model", BUILT / "models/unknown.onnx")
    expect(page.locator("#problem")).to_contain_text("<b>名</b>")
    assert page.locator("main img, main b").count() == 0


def test_bad_files_are_explained_and_the_page_goes_on(page):
    choose(page, "#model", "cut.tflite", (ROOT / "demo/fashion.tflite").read_bytes()[:9000])
    expect(page.locator("#problem")).to_contain_text("cut.tflite: ")
    expect(page.locator(".best")).to_be_hidden()
    choose(page, "#picture", "broken.png", b"not a picture")
    expect(page.locator("#problem")).to_contain_text("broken.png: this browser cannot read it")
    page.click("#demo")
    expect(page.locator(".best")).to_be_visible()
    expect(page.locator("#problem")).to_be_hidden()
