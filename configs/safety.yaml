# What Tuppence does about outages, broken tools and calls that need a person.

retries:                  # trying a failed call again
  model: 3                # further attempts after a busy or broken reply
  read_tool: 3            # after a read tool breaks or times out
  write_tool: 1           # only if the write is idempotent, or raised NotRun
  base_s: 1               # the first back-off, which then doubles, with full jitter
  max_s: 30               # the longest back-off
  max_in_flight: 10       # retries at once, across the cluster
  max_waiting: 200        # calls waiting for a turn; any more are deferred
  max_wait_s: 60          # for a turn, or for a Retry-After, before the task is deferred
  backup_wait_s: 10       # in place of max_wait_s when another model can stand in
  lease_s: 15             # a loop that is silent for this long loses its turns

deferral:                 # putting a task off while its models are down
  first_s: 15             # the first wait, which then doubles
  max_s: 300              # the longest wait
  deadline_s: 21600       # a task fails after this long without a reply
  max_parts: 5            # into which a profile with `split: true` divides a task for a cheaper model

breakers:                 # leaving a failing model or tool alone
  failures: 3             # infrastructure failures in a row that open one
  open_s: 300             # until its one probe
  health_every_s: 1800    # between checks of the tools that declare one

degradation:              # restraining one key's use of a profile by the share of its last tool calls that broke
  window: 20              # how many calls are looked at
  min_calls: 10           # with fewer, a profile is not restrained
  task_errors: 3          # the most that one task adds, so that a runaway cannot pause the rest
  cautious_from: 0.30     # the share at which guessed budgets stop growing
  supervised_above: 0.50  # the share that also leaves only the read tools
  paused_above: 0.75      # the share that pauses the profile
  quiet_s: 3600           # without a broken call, after which the profile is back to full

approvals:                # calls that wait for a person
  timeout_s: 3600         # silence for this long denies
  max_unanswered: 3       # after so many requests meet silence, a task asks no more
