# What a model is sent, and what it may hand to others.

prompt:                   # the room for each part of what a model is sent
  block_chars: 4000       # for each of SOUL.md, AGENTS.md, TOOLS.md, CONTEXT.md, the lessons and the two catalogues
  memory_chars: 8000      # for MEMORY.md
  total_chars: 16000      # for those blocks and the memory together; the longest give way first
  resident_tools: null    # how many are sent in full; with null, tools are deferred only where that saves money or room
  catalogue_lines: 50     # deferred tools that are named in the system prompt
  revealed_tools: 3       # the best matches for the task, sent in full with its first message
  search_results: 10      # the most tools that one search returns
  schema_chars: 12000     # of one search's results; later ones get a line and no schema

subagents:                # what a task may hand to others
  max_depth: 2            # 1 lets a task delegate, but not its subagents; 0 turns them off
  max_parallel: 4         # that may start in one step
  max_per_task: 12        # in a task's whole life
  max_steps: null         # of each subagent; with null its share of the money bounds it
  budget_share: 0.75      # of what the parent has left, divided among the subagents of one step
  types:                  # the types that a task may choose from, by name
    explore: {role: helper, instructions: Find what is asked for and say where it is. Do not judge or change it.}
    data-query: {role: helper, instructions: Get the figures that are asked for and name the source of each.}
    plan: {instructions: Work out the steps and their risks. Do not carry them out.}
    review: {instructions: Look for faults. Give the worst first and say where each is.}
    verify: {instructions: Try to prove the claim wrong. Accept it only on what you have seen yourself.}
    general: {read_only: false}
