"""Against a hub on this machine, which serves one model until it fails in one of three ways."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import HfApi, constants

from ropeproof.theory import InputError
from ropeproof.theory.tasks.number import NumberTask
from ropeproof.verify.models import hub, load_model, load_task_model
from ropeproof.verify.models.folders import save_model
from ropeproof.verify.models.loading import load_config

NAME, COMMIT, TASK = "lab/tiny", "1" * 40, NumberTask()


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        if server.fault == "silent":
            server.closing.wait()
        if server.fault in ("silent", "hangs up"):
            return
        file, status, body = server.folder / path.rpartition("/")[2], 200, b""
        if server.fault:
            status = 503
        elif NAME not in path:
            status = 401
        elif path.startswith("/api/"):
            body = json.dumps([] if "/tree/" in path else {"id": NAME, "sha": COMMIT}).encode()
        elif file.exists():
            body = file.read_bytes()
        else:
            status = 404
        self.send_response(status)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", len(body))
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch, tiny_gptj):
    save_model(tmp_path / "served", tiny_gptj(TASK), TASK, "trained", {})
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked, server.fault = tmp_path / "served", [], None
        server.closing = threading.Event()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        files = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", files)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", endpoint)
        monkeypatch.setattr("transformers.utils.hub._hf_api", HfApi(endpoint))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub, "_silent_until", {})
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.mark.parametrize("fault", ["silent", "hangs up", "overloaded"])
def test_a_hub_that_is_down_is_asked_once(fault, server, monkeypatch):
    online = load_task_model(NAME, TASK)
    for known_absent in Path(constants.HF_HUB_CACHE).glob("*/.no_exist"):
        shutil.rmtree(known_absent)  # `hf download` leaves no such notes
    monkeypatch.setattr(hub, "PATIENCE", 0.5)
    server.fault, server.asked = fault, []
    assert load_task_model(NAME, TASK).model.lm_head.weight.equal(online.model.lm_head.weight)
    with pytest.raises(InputError, match="hub cannot be reached, and the model of lab/other"):
        load_model("lab/other")
    assert len(server.asked) <= 1


def test_a_hub_that_comes_back_is_used_again(server, monkeypatch):
    monkeypatch.setattr(hub, "RESPITE", 0)
    server.fault = "overloaded"
    with pytest.raises(InputError, match="cannot be reached"):
        load_config(NAME)
    server.fault = None
    assert load_config(NAME).model_type == "gptj"


def test_a_wrong_name_is_not_taken_for_a_lost_connection(server):
    with pytest.raises(InputError, match="Cannot read the configuration"):
        load_config("lab/other")
    assert load_config(NAME).model_type == "gptj"


def test_a_tokenizer_that_is_out_of_reach_is_not_taken_for_none(server):
    load_model(NAME)
    server.fault = "overloaded"
    with pytest.raises(InputError, match="tokenizer of lab/tiny is not in its cache"):
        load_task_model(NAME, TASK)


def test_a_cached_model_that_has_no_tokenizer_still_opens(server):
    for file in server.folder.glob("tokenizer*"):
        file.unlink()
    online = load_task_model(NAME, TASK).token_ids
    server.fault = "overloaded"
    assert (load_task_model(NAME, TASK).token_ids == online).all()
