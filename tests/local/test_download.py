import json
import os
import subprocess
import sys
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

SHARDS = json.dumps({"weight_map": {"a": "model-1.safetensors", "b": "model-2.safetensors"}})
LOCATE = "from tuppence.local.embedded.download import locate; print(locate('acme/tiny', lambda _: None))"


@pytest.mark.parametrize(
    "weights",
    [
        {"model.safetensors": "w"},
        {"model.safetensors.index.json": SHARDS, "model-1.safetensors": "1", "model-2.safetensors": "2"},
    ],
)
def test_a_mirror_that_serves_files_and_no_listing_is_enough(tmp_path, weights):
    files = {"config.json": "{}", "tokenizer.json": "[]", "chat_template.jinja": "t", **weights}

    class Mirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.body = files.get(self.path.removeprefix("/acme/tiny/resolve/main/"), "").encode()
            self.send_response(200 if self.body else 404)
            self.send_header("ETag", sha1(self.body).hexdigest())
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("Content-Length", str(len(self.body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body)

    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "NO_PROXY": "*",
        }
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | hub
        located = subprocess.run([sys.executable, "-c", LOCATE], env=env, capture_output=True, text=True)
        server.shutdown()
    assert located.returncode == 0, located.stderr
    assert {file.name: file.read_text() for file in Path(located.stdout.strip()).iterdir()} == files
