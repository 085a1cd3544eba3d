# Tuppence's defaults. Your config is laid over them, so it needs only what differs.

budget:                   # the caps on spending
  daily_usd: 2.00         # the cap on each day's spending
  monthly_usd: null       # the cap on each month's; null is 31 times daily_usd
  timezone: null          # in which days and months begin; null is the machine's, stored on first use
  economy_share: 0.5      # past this share of the day's cap, new work goes to the budget tier
  daily_calls: null       # a limit on paid calls a day
  surge_calls: 300        # this many paid calls within surge_s, a batch's aside, force the budget tier for as long, and raise an alert
  surge_s: 600            # the span over which surge_calls are counted

server:                   # the service's address, and how much work it takes
  host: 127.0.0.1         # the address on which it listens
  port: 8420              # of the API, the compatible endpoints and the console
  dashboard_port: 8265    # Ray's dashboard and job API; a free port is taken when this one is busy
  metrics_port: 8421      # Ray's metrics, for Prometheus; a free port is taken when this one is busy
  allowed_hosts: []       # names by which the service is reached, besides localhost and addresses
  idle_exit_s: 900        # a service that `tuppence run` started exits after so long without work
  drain_s: 10             # how long `down` waits for calls in flight; the rest are presumed spent
  loops: 2                # loop actors, each hosting many tasks
  max_loops: 6            # the pool grows to this so that each subagent has a loop to itself
  spare_loop_idle_s: 300  # a loop beyond `loops` ends after so long without work
  max_running: 1000       # tasks at once; the rest queue
  max_queued: 10000       # beyond this a new task gets 429

loop:                     # the limits of one step
  answer_tokens: 4096     # output limit of a step, thinking aside
  thinking_tokens: 4096   # 0 turns thinking off where the model allows it
  min_output_tokens: 256  # a step is not worth paying for with a lower limit than this
  closing_tokens: 400     # output limit of the summary by which a stopped task says what it found
  closing_share: 0.1      # the most of a task's budget that is kept back for that summary
  attempt_limit_s: 900    # one request, however steadily it streams
  max_crashes: 5          # restarts in a row, with no progress between them, before a task fails

tools:                    # built-in tools, and your own
  python: []              # files that hold your @tool functions
  polling: []             # what may be called until its result changes, such as [mcp__ci__job_status, "Bash(gh run view *)"]
  options: {}             # a price, once_per and so on for any tool, by its name or a pattern such as mcp__shop__*
  timeout_s: 60           # for a call of a file tool, or of one of yours that sets none
  max_output_chars: 30000 # of one page of Read, Grep or Glob
  max_stored_chars: 1000000   # of any result, as the journal keeps it; beyond this only its two ends are kept
  max_file_bytes: 10000000  # a larger file is not read, written or searched
  bash_timeout_s: 120     # for a command, unless the call asks for another
  bash_max_timeout_s: 600  # the most that a call may ask for
  bash_sandbox: true      # bubblewrap, where it works; outside it each command needs approval
  bash_network: false     # whether a sandboxed command can reach the network

embedded:                 # the engine that runs on the CPU when nothing better is at hand
  model: HuggingFaceTB/SmolLM2-360M-Instruct   # a Hugging Face name or a folder
  quantize: null          # a mistral.rs type such as Q4K; null is full precision
  context_tokens: 4096    # its window
  max_output_tokens: 512  # the output limit of one reply
  write_tools: false      # it drives only read-only tools unless this is set
  idle_unload_s: 600      # the model leaves memory after so long without work

policies: {}              # the mode of each policy by its name: on (the default), shadow or off
