# Laid over Tuppence's defaults. Relative paths are relative to this file.
# With ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY set, nothing else is needed.
# If none of them is, GEMINI_API_KEY, DEEPSEEK_API_KEY, MISTRAL_API_KEY, GROQ_API_KEY or XAI_API_KEY will do.

budget:
  daily_usd: 2.00
  # monthly_usd: 60
  # timezone: Asia/Tokyo

# A model on a server of your own. A `tiers` key replaces the default tiers whole.
# models:
#   qwen: {provider: ollama, id: "qwen3:8b", usd_per_mtok: 0}
# tiers:
#   local: [qwen]
#   budget: [claude-haiku-5-5]

# Your own @tool functions, and a profile that may use them.
# tools:
#   python: [shop_tools.py]
# profiles:
#   shop: {tools: [stock, refund], tier: budget, max_steps: 40, budget_usd: 0.50}
