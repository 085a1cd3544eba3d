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
  gemini: [generativelanguage.googleapis.com]
  mistral: [api.mistral.ai]
  groq: [api.groq.com]
  xai: [api.x.ai]
  dashscope: [dashscope-intl.aliyuncs.com, dashscope.aliyuncs.com]
  ollama: []
  llamacpp: []
  vllm: []

in_turn: [ollama]                    # by default these answer one request at a time

# The slow routes of a server on this machine that has no dialect. One that lacks them says so, and is asked at once.
loopback_routes:
  anthropic: {batch: {api: anthropic-batch}}
  openai-responses: {batch: {api: openai-batch}}

# For every provider, in any letter case. A reply that ends for another reason is a fault, and is asked for again.
finish_reasons:
  end: [stop, tool_calls, function_call, end_turn, tool_use, stop_sequence, eos, eos_token, complete]
  length: [length, max_tokens, max_output_tokens, model_length, model_context_window_exceeded,
           pause_turn, server_timeout, compaction]
  refusal: [content_filter, refusal, safety, sensitive, recitation, prohibited_content, blocklist, spii,
            guardrail_intervened]
  bad_calls: [schema_enforcement_failed, function_call_filter, malformed_function_call, unexpected_tool_call]

# For every provider, since gateways pass errors on. Only `refusal` and `no_credit` overrule a status of 401, 403, 429
# or 5xx. A phrase in a provider's own `errors` overrules any status.
errors:
  refusal:
    - flagged_input                  # OpenRouter
    - requires moderation
    - input was flagged
    - prompt was flagged             # OpenAI
    - content_policy_violation
    - content_filter                 # Azure
    - data_inspection_failed         # DashScope
    - datainspectionfailed
    - content exists risk            # DeepSeek
    - violates usage guidelines      # xAI
  bad_call: [tool_use_failed, output_parse_failed]   # Groq
  no_credit:
    - insufficient_quota             # OpenAI
    - credit_balance_exhausted
    - spend_limit
    - billing_error                  # Anthropic
    - credit balance is too low
    - usage limits
    - insufficient credits           # OpenRouter
    - key limit exceeded
    - budget limit exceeded
    - insufficient balance           # DeepSeek
    - arrearage                      # DashScope
    - credits are depleted           # Gemini
    - spending cap
    - all available credits          # xAI
    - have any credits
  bad_key:                           # under status 400
    - api key not valid              # Gemini
    - pass a valid api key
    - api key expired
    - incorrect api key              # xAI
  too_long:
    - context_length_exceeded        # OpenAI
    - context window
    - tokens exceed the configured limit
    - reduce the length of the messages
    - prompt is too long             # Anthropic
    - exceed context limit
    - input is too long
    - exceeds the maximum number of tokens   # Gemini
    - maximum prompt length          # xAI
    - range of input length          # DashScope
    - maximum context length         # vLLM, DeepSeek, Mistral, OpenRouter
    - maximum model length
    - max_model_len
    - context length is only
    - maximum input length
    - max input length
    - model's context length         # SGLang
    - exceeds the maximum allowed length
    - context size                   # llama.cpp
    - exceeds the context length     # Ollama
    - exceeded model token limit     # Moonshot
  malformed: [unfinished_reply]      # a finish reason that is not listed above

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
  - when: {dialect: ollama}
    set: {max_images: 0}             # it may drop them in silence for a model that cannot see
  - when: {models: ["*gpt-oss*"]}
    set: {max_images: 0}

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
  - when: {dialect: anthropic, api: anthropic}
    set: {slow_routes: {batch: {api: anthropic-batch}}}
  - when: {api: anthropic, models: ["claude-*"]}
    set:                             # the newest models always think
      thinking_on: {thinking: {type: adaptive}, output_config: {effort: $effort}}
      thinking_off: {output_config: {effort: low}}
      must_think: true
      max_output_tokens: 64000
  - when: {models: ["*claude-*-5[-.][5-9]*", "*claude-opus-5*"]}
    set: {cache_min_tokens: 512}
  - when: {models: ["*claude-*"]}
    set: {image_tokens: 6400, tool_image_tokens: 4800}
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
    set: {thinking_tags: [think], surcharges: *dearer_tiers}
  - when: {models: ["*claude-*", "*gpt-[4-9]*"]}
    set: {thinking_tags: []}         # in their text, a tag is text
  - when: {models: ["*gpt-4o-mini*"]}
    set: {image_tokens: 50000, tool_image_tokens: 50000}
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
  - when: {api: openai-responses, models: ["gpt-[5-9]*-codex*"]}
    set: {thinking_off: {reasoning: {effort: low}, include: [reasoning.encrypted_content]}, must_think: true}
  - when: {api: openai-responses, models: ["gpt-[5-9]*-pro*"]}
    set:                             # these refuse the lower efforts
      efforts: {medium: 8192, high: 32768}
      thinking_off: {reasoning: {effort: $effort}, include: [reasoning.encrypted_content]}
      must_think: true
  - when: {api: openai-chat, models: ["gpt-[5-9]*-pro*"]}
    set: {efforts: {medium: 8192, high: 32768}, thinking_off: {reasoning_effort: $effort}, must_think: true}
  - when: {models: ["gpt-5-pro*"]}
    set: {efforts: {high: 32768}}
  - when: {dialect: openai}
    set: {price_tables: [openai]}
  - when: {dialect: openai, api: openai-responses}
    set: {body: {store: false, service_tier: default}}   # or the project's own, dearer tier may apply
  - when: {dialect: openai, api: openai-chat}
    set: {output_field: max_completion_tokens, body: {service_tier: default}}
  - when: {dialect: openai, api: openai-chat}
    set: {slow_routes: {batch: {api: openai-batch}}}
  - when: {dialect: openai, api: openai-responses}
    set:
      slow_routes:
        batch: {api: openai-batch}
        background_2h:
          {api: openai-background, price_factor: 0.7, usual_s: 7200, least_s: 7200, cancel_s: 60,
           body: {background_options: {completion_window: 2h}}}
        background_8h:
          {api: openai-background, price_factor: 0.6, usual_s: 28800, least_s: 28800, cancel_s: 60,
           body: {background_options: {completion_window: 8h}}}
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
    set: {output_field: max_tokens}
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
  - when: {dialect: deepseek, models: ["deepseek-flash*", "deepseek-v[4-9]*"]}
    set: {max_output_tokens: 384000}
  - when: {dialect: deepseek, api: openai-chat}
    set:                             # ignores max_completion_tokens
      thinking_on: {thinking: {type: enabled}}
      thinking_off: {thinking: {type: disabled}}
      assistant_defaults: {reasoning_content: ""}

  - when: {dialect: gemini}
    set: {price_tables: [google], count_tokens: false}
  - when: {dialect: gemini, api: openai-chat}
    set:                             # it refuses a call without a signature, and documents this one for calls not its own
      call_defaults: {extra_content: {google: {thought_signature: skip_thought_signature_validator}}}
      thinking_tags: [thought, think]
  - when: {dialect: gemini, api: openai-chat, models: ["*gemini-*"]}
    set:                             # max_tokens covers thinking, which cannot be turned off
      thinking_on: {reasoning_effort: $effort}
      thinking_off: {reasoning_effort: low}
      must_think: true
      context_tokens: 1048576
      max_output_tokens: 65536
  - when: {dialect: gemini, api: openai-chat, models: ["*gemini-*-flash-lite*"]}
    set: {thinking_off: {}}          # their default is the least that they can do

  - when: {api: openai-chat, models: ["*mistral*", "*ministral*", "*magistral*", "*codestral*", "*devstral*"]}
    set: {reply_before_user: Noted.}   # at any host, since the rule is their tokenizer's
  - when: {dialect: mistral}
    set:                             # it refuses fields that it does not know, and always streams its usage
      price_tables: [mistral]
      refused_fields: [stream_options]
      reply_before_user: Noted.
  - when:
      dialect: mistral
      models: [mistral-small-latest, "mistral-small-2[6-9]*", mistral-medium-latest, "mistral-medium-3-5*",
               "mistral-medium-2[6-9]*", "mistral-large-4*"]
    set:                             # it has no level between the two, and other models refuse the field
      thinking_on: {reasoning_effort: high}
      thinking_off: {reasoning_effort: none}
      max_output_tokens: 65536

  - when: {dialect: groq}
    set: {price_tables: [groq], count_tokens: false}
  - when: {dialect: groq, api: openai-chat}
    set: {output_field: max_completion_tokens, replay_fields: [reasoning]}   # it refuses its own other fields
  - when: {dialect: groq, api: openai-chat, models: ["openai/gpt-oss*"]}
    set:
      thinking_on: {reasoning_effort: $effort}
      thinking_off: {reasoning_effort: low}
      must_think: true
      max_output_tokens: 65536

  - when: {dialect: xai}
    set:                             # its limit covers neither thinking nor tool calls
      price_tables: [x-ai]
      count_tokens: false
      unbounded_tokens: 32768
  - when: {dialect: xai, api: openai-chat}
    set: {output_field: max_completion_tokens}
  - when: {dialect: xai, models: ["*-non-reasoning*"]}
    set: {unbounded_tokens: 8192}
  - when: {dialect: xai, api: openai-chat, models: ["grok-4.3*"]}
    set: {body: {reasoning_effort: none}, unbounded_tokens: 8192}
  - when: {dialect: xai, api: openai-chat, models: ["grok-4.[5-9]*"]}
    set: {body: {reasoning_effort: low}}

  - when: {dialect: dashscope}
    set:                             # its insufficient_quota is a limit on tokens a minute
      errors: {no_credit: [free allocated quota, free quota, free tier], busy: [insufficient_quota]}
  - when: {dialect: dashscope, api: openai-chat}
    set:                             # max_tokens leaves thinking out, so the limit is split between the two
      thinking_on: {enable_thinking: true, thinking_budget: $thinking_tokens}
      thinking_off: {enable_thinking: false}
      thinking_outside_limit: true
      cache_mark: {cache_control: {type: ephemeral}}

  - when: {dialect: ollama}
    set:
      context_tokens: 4096
      cuts_long_prompts: true
      thinking_on: null
      thinking_off: {}
      must_think: false
  - when: {dialect: ollama, api: openai-chat}
    set:
      output_field: max_tokens       # ignores max_completion_tokens
      thinking_on: {}                # a model that cannot think refuses any effort but none
      thinking_off: {reasoning_effort: none}
  - when: {dialect: ollama, api: openai-chat, models: ["gpt-oss*"]}
    set: {thinking_off: {reasoning_effort: low}, must_think: true}
  - when: {dialect: llamacpp}
    set:
      thinking_on: {chat_template_kwargs: {enable_thinking: true}}
      thinking_off: {chat_template_kwargs: {enable_thinking: false}}
  - when: {dialect: vllm}
    set:
      thinking_on: {chat_template_kwargs: {enable_thinking: true}}
      thinking_off: {chat_template_kwargs: {enable_thinking: false}}
