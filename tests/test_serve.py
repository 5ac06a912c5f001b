"""The service, as its clients meet it: a real server on loopback."""

import base64
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from workspaces import CHECKOUT, PLAIN, posts, veriview, write_csv

from pipeline import Detector
from pipeline.cli.serve import listen, make_server
from pipeline.serving import limits, scorer
from pipeline.serving.app import make_app
from pipeline.serving.schema import Health

RELEASED = Path(__file__).parent / "released"
TEXT_MODEL, IMAGE_MODEL = RELEASED / "format-1", RELEASED / "format-1-images"
IMAGE = (IMAGE_MODEL / "image.png").read_bytes()
TEXTS = [text for text, _ in posts(12)]
JSON = {"Content-Type": "application/json"}


class Client:
    def __init__(self, port):
        self.port = port

    def connect(self):
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=60))

    def send(self, path, body=None, headers=JSON):
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def post(self, *items, **more):
        items = [{"text": item} if isinstance(item, str) else item for item in items]
        status, body = self.send("/predict", json.dumps({"items": items} | more))
        return status, json.loads(body)["items" if status == 200 else "detail"]

    def metric(self, name, **labels):
        samples = (
            sample for family in text_string_to_metric_families(self.send("/metrics")[1]) for sample in family.samples
        )
        return sum(
            sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
        )


@contextmanager
def serving(detector, token=None):
    server = make_server(make_app(detector, Health(name="released", classes=detector.classes, format=1), token))
    with listen("127.0.0.1", 0) as listener:
        client, thread = Client(listener.getsockname()[1]), threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.fixture(scope="module")
def detector():
    return Detector.load(TEXT_MODEL)


@pytest.fixture(scope="module")
def client(detector):
    with serving(detector) as running:
        yield running


@pytest.fixture
def held(monkeypatch):
    """Keeps the scoring thread at its first batch until `gate` is set, and notes each batch's size."""
    gate, sizes, score_rows = threading.Event(), [], scorer.score_rows

    def waiting(detector, rows, explained):
        sizes.append(len(rows))
        gate.wait(60)
        return score_rows(detector, rows, explained)

    monkeypatch.setattr(scorer, "score_rows", waiting)
    yield gate, sizes
    gate.set()


PIECES = st.sampled_from([*TEXTS[:3], "\r\n", "\xa0", "e\u0301", " ", "\0", "'=1", '["hoax", "audit"]', "🔥", "..."])


@given(st.lists(st.lists(PIECES, max_size=3).map("".join), min_size=1, max_size=4))
def test_answers_equal_predicts(client, detector, texts):
    assert client.post(*texts) == (200, detector.predict(texts).drop("text").to_dicts())


def test_parts_are_joined_and_explained_as_columns_are(client, detector):
    expected = detector.predict({"a": TEXTS[:1], "b": TEXTS[1:2]}, text=["a", "b"], explain=True).drop("a", "b")
    assert client.post({"text": TEXTS[:2]}, explain=True) == (200, expected.to_dicts())


def test_images_are_scored_as_files_are():
    detector, text = Detector.load(IMAGE_MODEL), TEXTS[0]
    expected = detector.predict({"text": [text] * 2, "image": ["image.png", None]}, image="image", images=IMAGE_MODEL)
    assert expected["probability"].n_unique() == 2
    with serving(detector) as client:
        for image in (encoded(IMAGE), base64.encodebytes(IMAGE).decode(), f"data:image/png;base64,{encoded(IMAGE)}"):
            assert client.post({"text": text, "images": [image]}, text) == (
                200,
                expected.drop("text", "image").to_dicts(),
            )


def test_columns_are_read_as_a_tables_are_and_strange_items_are_counted(workspace):
    rows = [(text, label, 7 if label == "fake" else "green") for text, label in posts(200, signal=0.5)]
    workspace.add(
        "mine", write_csv(workspace.root.parent / "a.csv", rows, ("text", "label", "party")), "--column", "party"
    )
    workspace.set(PLAIN | {"text_views": ["tfidf"], "grid.enabled": False, "single_views.enabled": False})
    workspace.set({"references.enabled": False})
    workspace.train("mine")
    detector, texts, parties = (
        Detector.load("models/mine/label"),
        [*TEXTS[:3], "hoax QUITE unlike!"],
        [7.0, ["green"], None, " 7"],
    )
    expected = detector.predict({"text": texts, "party": ["7", "green", "", "7"]}).drop("text", "party")
    assert expected["prediction"][:2].to_list() == ["fake", "real"] and expected["unfamiliar"][3]
    with serving(detector) as client:
        items = [{"text": text, "columns": {"party": party}} for text, party in zip(texts, parties, strict=True)]
        assert client.post(*items) == (200, expected.to_dicts())
        assert client.metric("veriview_unfamiliar_total") == expected["unfamiliar"].sum()
        assert "Did you mean 'party'?" in client.post({"text": "a", "columns": {"Party": 7}})[1]
        item = json.loads(client.send("/openapi.json")[1])["components"]["schemas"]["Item"]
        assert list(item["properties"]["columns"]["properties"]) == ["party"]


@pytest.mark.parametrize(
    "body, status, cause",
    [
        ('{"items": [', 422, "not JSON. Expecting value at character 11."),
        ('{"items": "', 422, "Unterminated string starting at character 10."),
        (b'{"items": [{"text": "\xff"}]}', 422, "UTF-8"),
        ("[" * 100_000, 422, "nests too deeply"),
        ("", 422, "The body"),
        ({"items": [], "top": 3}, 422, "top is not a field"),
        ({"items": [{"text": "a", "\ud83d": 3}]}, 422, "items.0"),
        ({"items": [{"text": "a"}, {"text": "a", "image": "b"}]}, 422, "items.1.image is not a field"),
        ({"items": [{"text": 3}]}, 422, "items.0.text: Input should be a valid string"),
        ({"items": [{"text": "a", "columns": {"party": "b"}}]}, 422, "no column 'party'"),
        ({"items": [{"text": "a", "images": [encoded(b"GIF")]}]}, 422, "image 1 is not a readable image"),
        ({"items": [{"text": "a", "images": [str(IMAGE_MODEL / "image.png")]}]}, 422, "paths and URLs are not read"),
        ({"items": [{"text": "a", "images": [""] * 101}]}, 422, "at most 100 images"),
        ({"items": [{"text": "a"}] * 1001}, 422, "at most 1000 items"),
        ({"items": [{"text": "a"}] * 33, "explain": True}, 422, "at most 32 items"),
        ({"items": [0] * 300_000}, 413, "commas and brackets"),
        (b" " * (limits.BODY_BYTES + 1), 413, "over 16,777,216 bytes"),
        ([b" " * 2**20] * 17, 413, "over 16,777,216 bytes"),
    ],
    ids=range(18),
)
def test_bad_input_is_refused_with_its_cause(client, body, status, cause):
    found, answer = client.send("/predict", json.dumps(body) if isinstance(body, dict) else body)
    assert found == status and cause in json.loads(answer)["detail"]


def test_commas_and_half_an_emoji_in_a_text_are_no_fault(client):
    status, results = client.post('hoax \\", ' + "," * 300_000, f"{TEXTS[0]} \ud83d")
    assert status == 200 and all(result["prediction"] for result in results)


def test_a_bad_item_fails_no_other_and_no_text_is_logged(client, monkeypatch):
    score_rows, logged, secret = scorer.score_rows, [], "a private message"

    def failing(detector, rows, explained):
        if any(row.text == secret for row in rows):
            raise KeyError(secret)
        return score_rows(detector, rows, explained)

    monkeypatch.setattr(scorer, "score_rows", failing)
    monkeypatch.setattr(scorer.log, "handle", lambda record: logged.append(scorer.logging.Formatter().format(record)))
    status, results = client.post(TEXTS[0], secret, "", {"text": TEXTS[1], "images": [encoded(b"GIF")]}, TEXTS[2])
    assert status == 200 and results[::4] == client.post(TEXTS[0], TEXTS[2])[1]
    assert [result["error"] for result in results[1:4]] == [scorer.FAILED, "no text", "image 1 is not a readable image"]
    assert len(logged) == 1 and "KeyError" in logged[0] and secret not in logged[0]
    assert client.post(secret)[0] == 500


def test_waiting_requests_share_a_batch_and_overload_is_refused(client, detector, held, monkeypatch):
    gate, sizes = held
    monkeypatch.setattr(limits, "WAITING_ITEMS", len(TEXTS) - 1)
    with ThreadPoolExecutor(len(TEXTS)) as pool:
        answers = [pool.submit(client.post, TEXTS[0])]
        until(lambda: sizes)
        answers += [pool.submit(client.post, text) for text in TEXTS[1:]]
        until(lambda: client.metric("veriview_waiting") == len(TEXTS) - 1)
        assert client.post("one more")[0] == 503 and client.send("/health")[0] == 200
        monkeypatch.setattr(limits, "WAITING_ITEMS", 1000)
        monkeypatch.setattr(limits, "WAITING_SECONDS", 0)
        assert client.post("one more")[0] == 503
        gate.set()
    assert sizes == [1, len(TEXTS) - 1]
    assert [answer.result()[1][0] for answer in answers] == detector.predict(TEXTS).drop("text").to_dicts()


def test_bodies_are_held_within_a_budget_and_for_a_time(client, monkeypatch):
    monkeypatch.setattr(limits, "HELD_BYTES", 1000)
    monkeypatch.setattr(limits, "BODY_SECONDS", 1)
    with client.connect() as stalled:
        stalled.request("POST", "/predict", b" " * 900, JSON | {"Content-Length": "950"})
        until(lambda: client.post("hoax " * 40)[0] == 503)
        assert stalled.getresponse().status == 408
    assert [client.post("hoax " * 190)[0] for _ in range(3)] == [200] * 3


def test_a_web_page_cannot_use_a_service_without_a_token(client):
    body = json.dumps({"items": []})
    for host, status in (("localhost:80", 200), ("[::1]:80", 200), ("127.0.0.1.example.org", 403), ("0.0.0.0", 403)):
        assert (
            client.send("/predict", body, JSON | {"Host": host})[0]
            == client.send("/metrics", None, {"Host": host})[0]
            == status
        )
    for headers in ({}, {"Content-Type": "text/plain"}, {"Content-Type": "text/plain; application/json"}):
        assert client.send("/predict", body, headers)[0] == 415


def test_every_route_but_health_needs_the_token(detector):
    with serving(detector, "secret") as client:
        for path, body in (("/predict", '{"items": []}'), ("/metrics", None), ("/openapi.json", None)):
            for value, status in (("", 401), ("Bearer secre", 401), ("Bearer é", 401), ("Bearer secret", 200)):
                assert client.send(path, body, JSON | {"Authorization": value, "Host": "any.example"})[0] == status
        assert client.send("/health")[0] == 200


def test_metrics_count_and_the_schema_names_the_columns(detector):
    with serving(detector) as client:
        results = client.post(*TEXTS, "", explain=False)[1]
        client.send("/predict", "{")
        assert (client.metric("veriview_items_total"), client.metric("veriview_item_errors_total")) == (13, 1)
        fakes = sum(result["prediction"] == "fake" for result in results)
        assert client.metric("veriview_predictions_total", prediction="fake") == fakes
        assert [client.metric("veriview_request_seconds_count", status=status) for status in ("200", "422")] == [1, 1]
        assert json.loads(client.send("/openapi.json")[1])["components"]["schemas"]["Result"]["required"] == list(
            results[0]
        )


def test_other_hosts_need_a_token(monkeypatch, tmp_path):
    monkeypatch.setenv("VERIVIEW_TOKEN", "")
    for host in ("0.0.0.0", "::", "", "localhost.example.org"):
        with pytest.raises(SystemExit, match="Set VERIVIEW_TOKEN"):
            veriview("serve", tmp_path, "--host", host)


def test_the_command_finishes_what_it_accepted_when_told_to_stop():
    command = [sys.executable, "-m", "pipeline", "serve", TEXT_MODEL, "--port", "0"]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            client = Client(int(server.stdout.readline().partition(",")[0].rpartition(":")[2]))
            health = {"name": "released/format-1", "classes": ["fake", "real"], "format": 1}
            assert json.loads(client.send("/health?text=private")[1]) == health
            body = json.dumps({"items": [{"text": text} for text in TEXTS]}).encode()
            with client.connect() as accepted:
                accepted.request("POST", "/predict", body[:9], JSON | {"Content-Length": str(len(body))})
                client.send("/health")
                server.send_signal(signal.SIGTERM)

                def is_closed():
                    with socket.socket() as late:
                        return late.connect_ex(("127.0.0.1", client.port)) != 0

                until(is_closed)
                accepted.send(body[9:])
                assert len(json.load(accepted.getresponse())["items"]) == len(TEXTS)
            assert (server.wait(60), server.stdout.read()) == (0, "")
        finally:
            server.kill()
