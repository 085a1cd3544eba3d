# A head and GPU workers, by address, for Ray's launcher. From the root of the clone: `ray up cluster.yaml`.
# docs/local.md#more-boxes has the steps, the ports and the firewall rules.

cluster_name: tuppence

provider:
  type: local
  head_ip: 192.0.2.10                    # has the ledger, the keys and the workspaces; a GPU is optional
  worker_ips: [192.0.2.11, 192.0.2.12]   # each GPU holds one replica of the local model

auth:
  ssh_user: tuppence
  ssh_private_key: ~/.ssh/id_ed25519     # copied to the head, which uses it to set up the workers

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token   # made by `ray get-auth-token --generate`
  ~/tuppence/actors: actors
  ~/tuppence/configs: configs
  ~/tuppence/scripts: scripts
  ~/tuppence/serve: serve
  ~/tuppence/src: src
  ~/tuppence/README.md: README.md
  ~/tuppence/constraints.txt: constraints.txt
  ~/tuppence/pyproject.toml: pyproject.toml
  ~/tuppence/setup.py: setup.py
rsync_exclude: ["**/__pycache__", "**/*.egg-info"]

# Each command runs in a new shell, so what they all need goes into ~/.bashrc.
setup_commands:
  - chmod 600 ~/.ray/auth_token
  - ~/tuppence/scripts/install --vllm
  - >-
    grep -q tuppence/.venv ~/.bashrc ||
    echo 'export PATH="$HOME/tuppence/.venv/bin:$PATH" RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - >-
    RAY_AUTH_MODE=token RAY_memory_monitor_refresh_ms=0 RAY_worker_oom_score_adjustment=0
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --object-store-memory=209715200 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379 --object-store-memory=209715200
