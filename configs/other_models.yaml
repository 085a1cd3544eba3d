# Models that join the default tiers only if their key is set and none in models.yaml has one, so that a key which was
# exported for another program receives nothing. A config may also name them in its own tiers and roles.

models:
  gemini-3.5-flash-lite: {provider: gemini}
  gemini-3.8-flash: {provider: gemini}
  gemini-3.1-pro-preview: {provider: gemini}
  deepseek-flash: {provider: deepseek}
  deepseek-v4-pro: {provider: deepseek}
  mistral-small-2603: {provider: mistral}
  mistral-medium-3-5: {provider: mistral}
  mistral-large-4-0: {provider: mistral}
  openai/gpt-oss-20b: {provider: groq}
  openai/gpt-oss-120b: {provider: groq}
  grok-4.3: {provider: xai}           # the later ones always think, and no limit bounds that

tiers:
  budget: [gemini-3.5-flash-lite, deepseek-flash, mistral-small-2603, openai/gpt-oss-20b, grok-4.3]
  standard: [gemini-3.8-flash, deepseek-v4-pro, mistral-medium-3-5, openai/gpt-oss-120b, grok-4.3]
  frontier: [gemini-3.1-pro-preview, deepseek-v4-pro, mistral-large-4-0, openai/gpt-oss-120b, grok-4.3]
