# How a task's model is chosen. docs/routing.md gives the order.

router:                     # how a task's model is chosen
  strong:                   # your rules, by name, for work that gets at least their tier, even late in the day's budget
    high_value: {tier: frontier}

  confidence:               # of the classifier, which is asked unless the kind is named, or is a text kind
    follow_above: 0.85      # the confidence above which its tier is taken as it is
    standard_from: 0.6      # from here to follow_above, a task gets at least the standard tier
    unsure_tier: frontier   # the least that a task gets below standard_from

  learning:                 # choosing a model by its outcomes
    min_outcomes: 5         # checked or rated tasks of a kind, before a model's record counts
    min_quality: 3          # their mean, from 1 to 5, below which the model is passed over
    latest_outcomes: 50     # only so many count, so that a model which changes is noticed
    max_age_days: 30        # older ones do not count, so that a model which did badly gets another try
    suggest_above: 0.9      # a rule is suggested when a cheap tier passes more than this share of a kind
    suggest_outcomes: 10    # the fewest tasks on which a rule is suggested

  exploration:              # trying cheaper models
    share: 0.1              # of eligible tasks that try a cheaper model with too few outcomes
    daily_usd: 0.10         # the most that trials may spend in a day, within the cap
    max_task_usd: 0.50      # a task with a higher limit is worth too much to risk

  escalation:               # changing the model of a running task
    stalled_steps: 3        # more steps than this without progress escalate a task that the next two keys allow
    rules: []               # a task that matched one of these strong rules
    tools: ["*"]            # or one that stalled on one of these tools
    steps_ahead: 3          # how many further steps are priced when a change of model is weighed

  pacing:                   # holding money back for the rest of the day
    days: 14                # of history from which the usual demand is taken
    min_days: 3             # with fewer days of use, nothing is held back

  candidate: null           # changes to try in shadow mode; see docs/shadow.md

roles:                      # the models for particular jobs, each by a name that need not be in a tier
  main: null      # takes tasks in place of the model that their kind would get
  helper: null    # calibrates, summarises and closes; by default the cheapest in any tier
  judge: null     # scores answers; by default the cheapest that is not local, nor over one tier below the work
  extract: null   # parses goals and facts; by default the helper
