classifier:                 # guesses the tier that a prompt needs, when no rule decides
  model: null               # a file from `tuppence router train`; router.json in the home, if there is one
  weak_tier: budget         # the tier of that file's weak model, unless `tiers` has a model of that name or id
  strong_tier: frontier     # the tier of its strong model, on the same terms
  starter: false            # where no trained model knows a prompt, ask one fitted to packaged examples; it reads only English
  starter_confidence: 0.85  # below this the starter says nothing, since its doubt is no sign of a hard task

quotes:                     # saying what a task will cost
  history: 300              # a quote reads this many of the latest finished tasks of the kind
  min_tasks: 10             # with fewer similar ones, the high figure is the hard maximum
  overhead_tokens: 600      # with no similar tasks, instructions and tools are taken to add this much to the prompt
  step_tokens: 500          # with no similar tasks, a step is taken to write this much
  tool_steps: 3             # with no similar tasks, one that needs tools is taken to have this many steps
