"""The files that users hand to Ray's own tools, checked by Ray's own rules. No cluster is started."""

import json
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name

import jsonschema
import yaml
from ray import serve
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema

from tuppence.actors.engines import VLLM_APP

ROOT = Path(__file__).parents[2]


def test_the_launcher_accepts_cluster_yaml():
    config = yaml.safe_load((ROOT / "cluster.yaml").read_text())
    jsonschema.validate(config, json.loads((files("ray.autoscaler") / "ray-schema.json").read_text()))
    prepared = prepare_config(config)
    validate_config(prepared)
    [node_type] = prepared["available_node_types"].values()
    assert node_type["min_workers"] == len(config["provider"]["worker_ips"]) == 2
    assert all((ROOT / source).exists() for source in config["file_mounts"].values() if source[0] != "~")
    for commands in ("head_start_ray_commands", "worker_start_ray_commands"):
        assert config[commands][-1].startswith("RAY_AUTH_MODE=token ")
    assert "RAY_memory_monitor_refresh_ms=0" in config["head_start_ray_commands"][-1]


def test_serve_yaml_builds_the_engine_under_the_name_that_the_service_expects():
    config = ServeDeploySchema(**yaml.safe_load((files("tuppence.configs") / "serve.yaml").read_text()))
    [app] = config.applications
    assert (app.name, app.route_prefix) == (VLLM_APP, None)
    assert config.proxy_location == "Disabled"
    assert isinstance(resolve_name(app.import_path)(app.args), serve.Application)
