# The GPU engine alone, for `serve deploy configs/serve.yaml`. Without this the service deploys it by itself.
# Deployed this way it stays loaded when the service stops. See docs/local.md#more-boxes.

proxy_location: Disabled  # only the service's own actors call it
logging_config:
  enable_access_log: false

applications:
  - name: tuppence-vllm   # the name by which the service finds it
    import_path: tuppence.serve.vllm_app:build
    route_prefix: null
    args:                 # the keys of a config's `vllm` section; give the service the same
      card_gb: 16
