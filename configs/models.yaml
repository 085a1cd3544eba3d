# Providers and models that work with only a key. A model whose key is not set is skipped.
# other_models.yaml has those of the other providers.

providers:                  # where models are served, by name
  anthropic:
    {api: anthropic, base_url: "https://api.anthropic.com", api_key_env: ANTHROPIC_API_KEY}
  openai:
    {api: openai-responses, base_url: "https://api.openai.com/v1", api_key_env: OPENAI_API_KEY}
  openrouter:
    {api: openai-chat, base_url: "https://openrouter.ai/api/v1", api_key_env: OPENROUTER_API_KEY}
  deepseek:
    {api: openai-chat, base_url: "https://api.deepseek.com", api_key_env: DEEPSEEK_API_KEY}
  gemini:
    {api: openai-chat, base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
     api_key_env: GEMINI_API_KEY}
  mistral:
    {api: openai-chat, base_url: "https://api.mistral.ai/v1", api_key_env: MISTRAL_API_KEY}
  groq:
    {api: openai-chat, base_url: "https://api.groq.com/openai/v1", api_key_env: GROQ_API_KEY}
  xai:
    {api: openai-chat, base_url: "https://api.x.ai/v1", api_key_env: XAI_API_KEY}
  dashscope:
    {api: openai-chat, base_url: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
     api_key_env: DASHSCOPE_API_KEY}
  ollama: {api: openai-chat, base_url: "http://127.0.0.1:11434/v1"}
  llamacpp: {api: openai-chat, base_url: "http://127.0.0.1:8080/v1"}
  vllm: {api: openai-chat, base_url: "http://127.0.0.1:8000/v1"}

models:                     # by the name that tiers and roles use
  claude-haiku-5-5: {provider: anthropic}
  claude-sonnet-5-5: {provider: anthropic}
  claude-opus-5-5: {provider: anthropic}
  gpt-6-luna: {provider: openai}
  gpt-6.1-terra: {provider: openai}
  gpt-6.2-sol: {provider: openai}
  anthropic/claude-haiku-5.5: {provider: openrouter}
  anthropic/claude-sonnet-5.5: {provider: openrouter}
  anthropic/claude-opus-5.5: {provider: openrouter}

tiers:                      # the models of local, budget, standard and frontier; yours replace these whole
  local: [vllm, embedded]   # vllm is skipped unless it is installed and the cluster has a GPU
  budget: [claude-haiku-5-5, gpt-6-luna, anthropic/claude-haiku-5.5]
  standard: [claude-sonnet-5-5, gpt-6.1-terra, anthropic/claude-sonnet-5.5]
  frontier: [claude-opus-5-5, gpt-6.2-sol, anthropic/claude-opus-5.5]
