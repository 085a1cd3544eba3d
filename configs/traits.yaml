# What differs between providers and models.
#
# A provider's dialect is its `dialect` key, or else is known by its host, or else by its name.
# By its name alone, a provider at some other host does not get that seller's prices.
# Every rule whose `when` fits applies, in order; then a provider's own `traits`; then a model's.
# src/tuppence/providers/config.py says what each trait means.
# In request fields these stand for values: $thinking_tokens, $effort, $cache_key, $input_price, $output_price.

dialects:
  anthropic: [api.anthropic.com]
  openai: [api.openai.com]
  openrouter: [openrouter.ai]
  deepseek: [api.deepseek.com]
  dashscope: [dashscope-intl.aliyuncs.com, dashscope.aliyuncs.com]
  ollama: []
  llamacpp: []
  vllm: []

in_turn: [ollama]                    # by default these answer one request at a time

rules:
  - when: {}
    set:
      allowance_tokens: 200
      tool_allowance_tokens: 600
      image_tokens: 36000
      context_tokens: 128000
      max_output_tokens: 16384
      efforts: {low: 2048, medium: 8192, high: 32768}
  - when:
      models: ["*-search*", "*deep-research*", "*:online", "sonar*", "perplexity/*", "compound*", "groq/compound*"]
    set: {searches: true}

  # Anthropic Messages

  - when: {api: anthropic}
    set:
      cache_mark: {cache_control: {type: ephemeral}}
      count_tokens: true
      surcharges: {inference_geo: {us: 1.1}, speed: {fast: 2}}
  - when: {dialect: anthropic}
    set:
      price_tables: [anthropic]
      hold_factor: 1.1               # US-only inference can be a workspace's default
  - when: {api: anthropic, models: ["claude-*"]}
    set:                             # the newest models always think
      thinking_on: {thinking: {type: adaptive}, output_config: {effort: $effort}}
      thinking_off: {output_config: {effort: low}}
      must_think: true
      max_output_tokens: 64000
  - when: {models: ["*claude-*-5[-.][5-9]*", "*claude-opus-5*"]}
    set: {cache_min_tokens: 512}
  - when: {models: ["*claude-*"]}
    set: {image_tokens: 6400}
  - when: {models: ["*claude-haiku-4[-.]5*"]}
    set: {cache_min_tokens: 4096}
  - when: {api: anthropic, models: ["claude-sonnet-5-5*"]}
    set: {thinking_off: {thinking: {type: between_tools}, output_config: {effort: low}}, must_think: false}
  - when:
      api: anthropic
      models: ["claude-haiku-5-5*", claude-sonnet-5, "claude-sonnet-5-20*", claude-opus-5, "claude-opus-5-20*"]
    set: {thinking_off: {thinking: {type: disabled}}, must_think: false}
  - when: {api: anthropic, models: ["claude-*-4-[78]*"]}
    set: {thinking_off: {}, must_think: false}
  - when: {api: anthropic, models: ["claude-*-4-[0-6]*"]}
    set:
      thinking_on: {thinking: {type: enabled, budget_tokens: $thinking_tokens}}
      thinking_off: {}
      must_think: false

  # OpenAI

  - when: {api: openai-responses}
    set:
      output_field: max_output_tokens
      body: {store: false}
      count_tokens: true
      surcharges: &dearer_tiers {service_tier: {priority: 2, fast: 2, ultrafast: 6}}
  - when: {api: openai-chat}
    set: {replay_fields: [reasoning_content, reasoning_details], surcharges: *dearer_tiers}
  - when: {models: ["*gpt-4o-mini*"]}
    set: {image_tokens: 50000}
  - when: {models: ["gpt-*", "o[134]*"]}
    set: {surcharges: {service_tier: {flex: 0.5, priority: 2, fast: 2, ultrafast: 6}}}
  - when: {models: ["gpt-6.2-sol*"]}   # its ultrafast rate holds until 2027-02-28
    set: {surcharges: {service_tier: {flex: 0.5, priority: 2, fast: 2, ultrafast: 3}}}
  - when: {api: openai-responses, models: ["gpt-[5-9]*", "o[134]*"]}
    set:
      thinking_on: {reasoning: {effort: $effort}, include: [reasoning.encrypted_content]}
      thinking_off: {reasoning: {effort: low}, include: [reasoning.encrypted_content]}
      must_think: true
  - when: {api: openai-chat, models: ["gpt-[5-9]*", "o[134]*"]}
    set:
      output_field: max_completion_tokens
      thinking_on: {reasoning_effort: $effort}
      thinking_off: {reasoning_effort: low}
      must_think: true
      thinks_with_tools: false       # so those that must think need Responses for tools
  - when: {api: openai-responses, models: &may_rest ["gpt-5.[1-9]*", "gpt-6*-luna*", "gpt-6*-terra*"]}
    set: {thinking_off: {reasoning: {effort: none}}, must_think: false}
  - when: {api: openai-chat, models: *may_rest}
    set: {thinking_off: {reasoning_effort: none}, must_think: false}
  - when: {dialect: openai}
    set: {price_tables: [openai]}
  - when: {dialect: openai, api: openai-responses}
    set: {body: {store: false, service_tier: default}}   # or the project's own, dearer tier may apply
  - when: {dialect: openai, api: openai-chat}
    set: {output_field: max_completion_tokens, body: {service_tier: default}}
  - when: {dialect: openai, models: ["gpt-5.[6-9]*", "gpt-[6-9]*"]}
    set:                             # these bill cache writes, and make them unless told not to
      cache_mark: {prompt_cache_breakpoint: {mode: explicit}}
      cache_ttl_s: 1800
      marks_last: false              # it does that itself, and reads only at marks that stay in place
      cache_body: {prompt_cache_key: $cache_key}
      one_off_body: {prompt_cache_options: {mode: explicit}}

  # Compatible providers

  - when: {dialect: openrouter}
    set:
      price_tables: [openrouter]
      reports_cost: true
      count_tokens: false
      body: {provider: {max_price: {prompt: $input_price, completion: $output_price}}}
  - when: {dialect: openrouter, api: openai-chat}
    set: {output_field: max_tokens, replay_fields: [reasoning_details]}
  - when: {dialect: openrouter, models: ["anthropic/*", "openai/gpt-[5-9]*"]}
    set:
      thinking_on: {reasoning: {effort: $effort}}
      thinking_off: {reasoning: {effort: low}}
      must_think: true
  - when: {dialect: openrouter, models: ["anthropic/claude-haiku*", "anthropic/*-4*", "*-luna*", "*-terra*"]}
    set: {thinking_off: {reasoning: {effort: none}}, must_think: false}
  - when: {dialect: openrouter, api: openai-chat, models: ["anthropic/*"]}
    set: {cache_mark: {cache_control: {type: ephemeral}}}

  - when: {dialect: deepseek}
    set: {price_tables: [deepseek], count_tokens: false}
  - when: {dialect: deepseek, api: openai-chat}
    set:                             # ignores max_completion_tokens
      thinking_on: {thinking: {type: enabled}}
      thinking_off: {thinking: {type: disabled}}
      assistant_defaults: {reasoning_content: ""}

  - when: {dialect: dashscope, api: openai-chat}
    set:                             # max_tokens leaves thinking out, so the limit is split between the two
      thinking_on: {enable_thinking: true, thinking_budget: $thinking_tokens}
      thinking_off: {enable_thinking: false}
      thinking_outside_limit: true
      cache_mark: {cache_control: {type: ephemeral}}

  - when: {dialect: ollama}
    set:                             # silently cuts a longer prompt
      context_tokens: 4096
      thinking_on: null
      thinking_off: {}
      must_think: false
  - when: {dialect: ollama, api: openai-chat}
    set: {output_field: max_tokens}  # ignores max_completion_tokens
  - when: {dialect: llamacpp}
    set:
      thinking_on: {chat_template_kwargs: {enable_thinking: true}}
      thinking_off: {chat_template_kwargs: {enable_thinking: false}}
  - when: {dialect: vllm}
    set:
      thinking_on: {chat_template_kwargs: {enable_thinking: true}}
      thinking_off: {chat_template_kwargs: {enable_thinking: false}}
