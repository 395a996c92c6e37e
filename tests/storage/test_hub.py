"""`hf://` models, against a mock of the Hub on loopback."""

import hashlib
import json
import pickle
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pandas as pd
import pytest
from huggingface_hub import HfApi, constants

import localcast
from localcast import InputError

COMMIT = "a" * 40


class MockHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path).path.strip("/").split("/", 4)
        is_api = parts[:2] == ["api", "models"]
        files = self.server.repositories.get("/".join(parts[2:4] if is_api else parts[:2]))
        if files is None:
            return self.send_body(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if not is_api and self.server.error_response:
            return self.send_body(*self.server.error_response)
        if not is_api:
            self.server.downloaded_files.add(parts[4])
            etag = hashlib.sha1(files[parts[4]]).hexdigest()
            return self.send_body(
                200, files[parts[4]], {"X-Repo-Commit": COMMIT, "ETag": f'"{etag}"'}
            )
        entries = [
            {
                "type": "file",
                "path": name,
                "rfilename": name,
                "size": len(data),
                "oid": hashlib.sha1(data).hexdigest(),
            }
            for name, data in files.items()
        ]
        info = {"id": "/".join(parts[2:4]), "sha": COMMIT, "siblings": entries}
        return self.send_body(
            200, json.dumps(entries if "/tree/" in self.path else info).encode(), {}
        )

    def do_HEAD(self):
        self.do_GET()

    def send_body(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path, model):
    model.save(tmp_path / "upload")
    server = ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler)
    server.repositories = {
        "me/valley": {file.name: file.read_bytes() for file in (tmp_path / "upload").iterdir()}
    }
    server.error_response = None
    server.downloaded_files, endpoint = set(), f"http://127.0.0.1:{server.server_port}"
    for name, value in {
        "ENDPOINT": endpoint,
        "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_ETAG_TIMEOUT": 10,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_hub_model_loads_by_name_and_from_the_cache_offline(hub, model, daily_observations):
    expected = model.forecast(daily_observations).to_pandas()
    pd.testing.assert_frame_equal(
        localcast.load("hf://me/valley").forecast(daily_observations).to_pandas(), expected
    )
    hub.shutdown()
    hub.server_close()
    assert localcast.load("hf://me/valley").sites == model.sites
    with pytest.raises(OSError, match="could not be fetched from the Hub"):
        localcast.load("hf://me/other")


def test_forecast_command_downloads_only_the_model_data_files(hub, run_cli, daily_observations):
    files = {f"model/{name}": data for name, data in hub.repositories["me/valley"].items()}
    hub.repositories["me/run"] = files | {
        "model.py": b"raise SystemExit",
        "model.pkl": pickle.dumps(1),
    }
    daily_observations.to_csv("data.csv", index=False)
    exit_code, stdout, _ = run_cli("forecast", "hf://me/run@main", "data.csv")
    assert (exit_code, "west: forecast" in stdout) == (0, True)
    assert hub.downloaded_files == {"model/model.json", "model/model.safetensors"}


def test_model_card_lists_data_area_split_inputs_scores_and_limits(hub):
    card = hub.repositories["me/valley"]["README.md"].decode()
    assert card.startswith("---\nlibrary_name: localcast")
    for expected_text in (
        "Observations at 2 sites",
        "west",
        "validation 2017-07-01",
        "Other inputs",
        "by lead",
        "Limits",
    ):
        assert expected_text in card


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("hf://them/lstm", "lstm.keras is a Keras model"),
        ("hf://them/absent", "The Hub has no model"),
        ("hf://lstm", "named hf://owner/name"),
        ("hf://them/../../x", "named hf://owner/name"),
    ],
)
def test_invalid_hub_uri_or_repository_raises_input_error(hub, uri, message):
    hub.repositories["them/lstm"] = {"lstm.keras": b"PK", "scaler.json": b"{}"}
    with pytest.raises(InputError, match=message):
        localcast.load(uri)
    assert not hub.downloaded_files


@pytest.mark.parametrize(
    ("status", "headers", "message"),
    [
        (401, {"X-Error-Code": "GatedRepo"}, "gated model.*hf auth login"),
        (403, {"X-Error-Code": "GatedRepo"}, "gated model.*hf auth login"),
        (403, {"X-Error-Message": "Access to this resource is disabled."}, "disabled on the Hub"),
    ],
)
def test_denied_download_raises_input_error(hub, status, headers, message):
    hub.error_response = status, b"{}", headers
    with pytest.raises(InputError, match=message):
        localcast.load("hf://me/valley")


def test_oversized_model_is_not_downloaded(hub, monkeypatch):
    monkeypatch.setattr("localcast.storage.hub.MAX_MODEL_BYTES", 10)
    with pytest.raises(InputError, match="the limit for a model is 10"):
        localcast.load("hf://me/valley")
    assert not hub.downloaded_files


def test_model_is_not_downloaded_if_size_check_times_out(hub, monkeypatch):
    fetch_model_info = HfApi.model_info

    def time_out_on_file_sizes(*arguments, **options):
        if options.get("files_metadata"):
            raise TimeoutError("timed out")
        return fetch_model_info(*arguments, **options)

    monkeypatch.setattr(HfApi, "model_info", time_out_on_file_sizes)
    with pytest.raises(OSError, match="timed out"):
        localcast.load("hf://me/valley")
    assert not hub.downloaded_files


def test_local_keras_file_is_identified_in_the_error(tmp_path):
    (tmp_path / "lstm.h5").touch()
    for path in (tmp_path, tmp_path / "lstm.h5"):
        with pytest.raises(InputError, match="is a Keras model"):
            localcast.load(path)
