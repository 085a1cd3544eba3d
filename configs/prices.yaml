# Prices that genai-prices lacks or has wrong, each with the day on which it was checked.

overrides:
  - table: anthropic
    id: claude-sonnet-5-6
    checked: 2026-12-25   # the cache prices are those of 5.5, and unconfirmed
    context_tokens: 1000000
    usd_per_mtok: {input: 2, output: 10, cache_read: 0.10, cache_write: 2.50}
  - table: anthropic
    id: claude-opus-5-6
    checked: 2026-12-25
    context_tokens: 1000000
    usd_per_mtok: {input: 4, output: 20, cache_read: 0.20, cache_write: 5}

# Retired names that their seller still answers, with another model and at its price.
redirected:
  x-ai:
    grok-4-1-fast*: grok-4.3
    grok-4-fast*: grok-4.3
    grok-3-mini*: grok-4.3
    grok-code-fast*: grok-build-0.1

# When these and the version of genai-prices were last brought up to date.
checked: 2026-12-25
stale_after_days: 90

# The last day of models that their makers have retired, or will. The table goes on pricing them.
# A dot in an id is written as a hyphen.
retired:
  claude-3-5-haiku*: 2026-02-19
  claude-sonnet-4-0: 2026-06-15
  claude-sonnet-4-2025*: 2026-06-15
  claude-opus-4-0: 2026-06-15
  claude-opus-4-2025*: 2026-06-15
  claude-opus-4-5*: 2027-01-22
  gpt-4o*: 2027-01-14
  gpt-4-1: 2027-01-14
  gpt-5: 2026-12-11
  gpt-5-mini*: 2026-12-11
  gpt-5-nano*: 2026-12-11
  o3: 2026-12-11
  gemini-2-5-pro: 2026-12-01
  gemini-2-5-flash: 2026-12-01
