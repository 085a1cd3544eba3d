# What the compatible endpoints pass on to a paid model. Anything else is refused by name, until it is given a
# price under proxy.worst_case_usd. tests/proxy/test_allowed.py fails when an SDK gains something not judged here.
#
# A field's rule is `any` (nothing in it can add to the cost of the tokens), a list of the values that are known,
# a mapping of its own fields' rules (for each item, if it is a list), or `never`.
# A field that is null, false or an empty list asks for nothing, and is let by.

common: &common
  model: any
  stream: any
  metadata: any
  tools: any                         # judged by their types, below
  tool_choice: any
  temperature: any
  top_p: any
  top_k: any
  service_tier: any                  # priced by the model's `surcharges`, as are speed and inference_geo
  max_tokens: any                    # each of these is replaced by the limit that was held
  max_completion_tokens: any
  max_output_tokens: any
  cache_control: {type: any, ttl: any, scope: any}

openai: &openai
  <<: *common
  parallel_tool_calls: any
  prompt_cache_key: any
  prompt_cache_retention: [in_memory, in-memory, 24h]
  prompt_cache_options: {mode: any, ttl: any, prewarm: any, comparison_response_id: any}
  safety_identifier: any
  store: any
  stream_options: any
  top_logprobs: any
  user: any
  client_metadata: any
  moderation: never                  # another model
  reasoning:
    effort: any
    summary: any
    generate_summary: any
    context: any
    mode: [standard]                 # `pro` does work that the limit does not count
    experimental: never
    enabled: any                     # OpenRouter's
    exclude: any
    max_tokens: any
  # OpenRouter
  provider: any                      # the traits add a highest price
  transforms: any
  usage: any
  session_id: any
  trace: any
  include_reasoning: any
  models: never
  route: never
  plugins: never
  preset: never

fields:
  anthropic:
    <<: *common
    messages: any
    system: any
    stop_sequences: any
    speed: any
    inference_geo: any
    diagnostics: any
    server_timeout_minutes: any
    thinking: {type: any, budget_tokens: any, display: any, block_binding: any}
    output_config: {effort: any, format: any, task_budget: any}
    output_format: any
    context_management:
      edits:                         # clearing only makes a prompt shorter
        type: [clear_thinking_20251015, clear_tool_uses_20250919]
        keep: any
        trigger: any
        clear_at_least: any
        clear_tool_inputs: any
        exclude_tools: any
    safeguards:                      # Claude Code's auto mode, whose checks Anthropic does not charge for
      {type: [dangerous_tool_use], classifier_context: any}
    resumption: {type: [disabled], token: never}
    thread: never                    # history, work or other models on the provider's side
    compaction: never
    container: never
    mcp_servers: never
    fallbacks: never
    fallback_credit_token: never
    billing_policy: never            # someone else's account
    user_profile_id: never
    workspace_id: never
  openai-responses:
    <<: *openai
    input: any
    instructions: any
    include: any
    max_tool_calls: any
    text: {format: any, verbosity: any}
    truncation: any
    image: {context_compression: any}
    storage_routing: any
    access_programs: {cyber: [standard]}
    previous_response_id: never
    conversation: never
    prompt: never
    background: never
    background_options: never
    context_management: never
  openai-embeddings:
    {model: any, input: any, dimensions: any, encoding_format: any, user: any,
     # Mistral, OpenRouter and vLLM
     output_dimension: any, output_dtype: any, input_type: any, provider: any, truncate_prompt_tokens: any}
  openai-chat:
    <<: *openai
    messages: any
    n: any                           # priced in
    best_of: any
    functions: any
    function_call: any
    response_format: any
    reasoning_effort: any
    verbosity: any
    modalities: [text]
    frequency_penalty: any
    presence_penalty: any
    logit_bias: any
    logprobs: any
    seed: any
    stop: any
    audio: never
    prediction: never                # its rejected tokens are billed past the limit
    web_search_options: never
    # OpenRouter, DeepSeek, DashScope, vLLM and llama.cpp
    min_p: any
    top_a: any
    typical_p: any
    repetition_penalty: any
    repeat_penalty: any
    length_penalty: any
    stop_token_ids: any
    structured_outputs: any
    chat_template_kwargs: any
    thinking: {type: any, budget_tokens: any}
    enable_thinking: any
    thinking_budget: any
    enable_search: never
    search_parameters: never

# Wherever they are declared. A name may end in a date, which is left off here.
tools:
  known: [function, custom, namespace]
  built_in:                          # the caller runs these, and the provider supplies their schemas
    [bash, text_editor, computer, computer_use_preview, memory, local_shell, apply_patch]
  either:                            # known if it says that the caller runs it
    [shell, tool_search]
  searches: [web_search, web_search_preview]
  never:
    [advisor, browser_toolset, clock, code_execution, code_interpreter, computer_toolset, file_search,
     image_generation, mcp, mcp_toolset, programmatic_tool_calling, tool_search_tool_bm25,
     tool_search_tool_regex, video_read, wait, web_fetch]

# What one use of a seller's `web_search` can add: its fee, and the tokens that it finds. Without `tokens`, a search
# needs a price under proxy.worst_case_usd.
searches:
  openai: {usd: "0.01", tokens: 128000}      # its documented limit on a search's context
  anthropic: {usd: "0.01", tokens: 128000}   # it documents no limit; its own example finds about 8,000

# The parts of a history.
blocks:
  images: [image, image_url, input_image, computer_screenshot]
  documents:                         # known as text, and as a file in the request where the provider counts it
    [document, input_file]
  known:                             # their bytes bound their tokens
    [message, text, input_text, output_text, summary_text, reasoning_text, refusal, thinking, redacted_thinking,
     reasoning, content, compaction, search_result, tool_use, tool_result, tool_reference, tool_removal,
     function_call, function_call_output, custom_tool_call, custom_tool_call_output, computer_call,
     computer_call_output, local_shell_call, local_shell_call_output, shell_call, shell_call_output,
     apply_patch_call, apply_patch_call_output, agent_message, encrypted_content,
     # The tools in these are judged as the request's own are.
     additional_tools, tool_addition, tool_search_call, tool_search_output, configuration_update,
     # What a provider's own tool did earlier.
     server_tool_use, web_search_tool_result, web_search_result, web_search_tool_result_error, web_search_call,
     web_fetch_tool_result, web_fetch_result, web_fetch_tool_result_error, code_execution_tool_result,
     code_execution_result, bash_code_execution_tool_result, bash_code_execution_result,
     text_editor_code_execution_tool_result, text_editor_code_execution_view_result,
     text_editor_code_execution_create_result, text_editor_code_execution_str_replace_result,
     tool_search_tool_result, tool_search_tool_search_result, advisor_tool_result, advisor_result, mcp_tool_use,
     mcp_tool_result, mcp_call, file_search_call, code_interpreter_call, clock_call, clock_call_output]
  never:
    [file, input_audio, input_video_reference, container_upload, item_reference, fallback, compaction_trigger,
     current_time_reminder, reasoning_deadline, image_generation_call, program,
     program_output, mcp_tool_listing, mcp_list_tools, mcp_approval_request, mcp_approval_response,
     video_metadata_call, video_metadata_call_output, video_read_call, video_read_call_output]

# Anthropic's `anthropic-beta` header. Any other is dropped and reported, so that a client's next release still works.
betas:
  [claude-code, computer-use, context-1m, context-management, dev-full-thinking, effort, extended-cache-ttl, fast-mode,
   fine-grained-tool-streaming, interleaved-thinking, mid-conversation-output-config, mid-conversation-system,
   mid-conversation-system-clear-at, mid-conversation-tool-changes, per-turn-control,
   model-context-window-exceeded, output-128k, output-300k, prompt-caching,
   prompt-caching-scope, redact-thinking, structured-outputs, task-budgets, thinking-binding-controls,
   thinking-display-titles, thinking-display-updates, thinking-token-count, token-counting, token-efficient-tools,
   advanced-tool-use, afk-mode, dangerous-tool-use, pdfs]
