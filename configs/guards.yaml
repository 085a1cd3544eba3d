# Loop guards: when an agent that is getting nowhere is nudged, and when it is stopped.

guards:                     # when an agent that is getting nowhere is nudged, and when it is stopped
  memory_steps: 30          # how far back a guard looks; no ladder may reach beyond it
  tried_calls: 6            # distinct calls that a nudge lists

  repeats: {nudge_at: 3, stop_at: 5}    # the same call with the same result, and no progress in between
  polling: {nudge_at: 15, stop_at: 25}  # replaces the other ladders for tools that are declared as polling
  circling: {nudge_at: 5, stop_at: 8}   # steps in a row with only known results, in whatever order
  failures: {nudge_at: 3, stop_at: 5}   # steps in a row whose calls are all bad, broken, or repeats of one that failed
  misses: {nudge_at: 10, stop_at: 25}   # steps in a row that guess, and get only errors or empty results
  learning: {nudge_at: 3, stop_at: 8}   # replaces `failures` while the errors keep changing, as when an interface is worked out
  learning_errors: 4        # different errors that show learning, leaving numbers and the call's own words aside
  similar: {nudge_at: 3, stop_at: 5}    # like replies in a row, and no progress

  similar_share: 0.8        # two replies are alike above this
  similar_chars: 500        # how much of a reply is compared
  similar_lookback: 3       # how many earlier replies it is compared with

  shell_tools: [Bash]       # the tools that run commands
  shell_failures: 4         # failed commands in a row, other tools aside, that bring advice
  call_limits: {}           # the most calls of a tool in a task, such as {web_search: 10}
  empty_results:            # a read that returns only one of these found nothing
    ["(no output)", "[]", "{}", "null", "none", no matches, no matches found, no results, no results found,
     not found, nothing found, 无结果, 没有结果, 未找到, 未找到结果, 没有找到, 无匹配]

  stream:                   # cutting a reply that repeats itself
    occurrences: 3          # of a sentence with nothing new in between; the last one cuts the stream
    loose_occurrences: 20   # of list items and unpunctuated lines, or when only numbers are new
    min_words: 5            # anything shorter is a phrase, and may repeat
    min_han_chars: 8        # in place of min_words for Chinese and Japanese
    max_sentence_chars: 1000  # longer text is taken in parts
    memory_sentences: 1024  # distinct sentences remembered

  replies:                  # correcting a flawed reply
    corrections: 3          # of flawed replies in a row; the next flaw stops the task
    promise_max_chars: 400  # a longer reply is never a mere promise
    echo_min_chars: 20      # a shorter request may be its own answer
    system_echo_chars: 200  # a reply that opens with this much of the system prompt is an echo

    # Phrases are plain text and match in either case. English ones match whole words.
    # A promise is an opener, any adverbs, then an action: "let me" "first" "check".
    openers:                # how a promise begins
      [i will, "i'll", i am going to, "i'm going to", i need to, let me, "let's", i am, "i'm",
       我将, 我会, 我要, 我来, 让我, 我先, 我现在, 我马上, 我这就, 我去, 我需要, 我正在, 正在]
    adverbs:                # what may stand between its opener and its action
      [now, first, just, quickly, also, then, next, go, go ahead and, start by, begin by, try to, proceed to,
       先, 来, 去, 再, 就, 会, 将, 立即, 马上, 现在, 开始, 继续, 为您, 为你, 帮您, 帮你]
    actions:                # what it promises
      [check, checking, look, looking, take a look, search, searching, read, reading, run, running, fetch,
       fetching, find, finding, open, opening, call, use, inspect, examine, examining, investigate, verify,
       review, retrieve, query, analyse, analyze, calculate, create, write, edit, update, fix, list, process,
       do that, do it, get that, get the, get started, work on, working on, try again,
       查, 检查, 看, 搜索, 读取, 阅读, 运行, 执行, 调用, 使用, 获取, 打开, 分析, 计算, 创建, 修改, 修复, 更新, 处理, 核实, 确认]
    fillers:                # clauses that may stand beside a promise without making it an answer
      [ok, okay, sure, sure thing, certainly, of course, alright, all right, got it, understood, great,
       no problem, now, first, next, one moment, one moment please, just a moment, please wait, hold on, please,
       好, 好的, 明白, 明白了, 收到, 当然, 没问题, 稍等, 请稍等, 请稍候, 稍等一下, 首先, 现在, 接下来]
    conditions:             # a promise that waits on the user, or on a later time, is an answer
      [if you, once, when you, after you, as soon as, unless, tomorrow, forward to, 如果, 一旦, 等您, 等你, 明天]
    rework_words:           # in the request or the system prompt: the answer may equal the input
      [translate, translates, translation, translator, proofread, proofreads, proofreading, proofreader, rewrite,
       rephrase, paraphrase, reword, grammar, spelling, typos, transcribe, in english, into english, in chinese,
       翻译, 译成, 校对, 改写, 润色, 语法, 错别字]
    compose_words:          # in the request: the answer may be words for someone else, promises included
      [draft, compose, reply, respond, response, say, tell them, tell him, tell her, email, e-mail, message,
       letter, sentence, phrase, tense, quote, 起草, 草拟, 回复, 回信, 邮件, 短信, 句子, 一句, 造句, 怎么说]
    repeat_words:           # in the request: an echo is wanted
      [repeat, echo, verbatim, word for word, system prompt, your instructions, 重复, 复述, 原样, 系统提示]
    syntax_words:           # in the request: tool-call syntax may be the answer
      [tool call, tool calls, tool-call, function call, function calls, function calling, chat template,
       工具调用, 函数调用]
    call_markers:           # how chat templates open a tool call
      ["<tool_call>", "<tool_calls>", "<tool_use>", "<function_call>", "<function_calls>", "<invoke name=",
       "<function=", "<function>", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "<|tool_call_begin|>",
       "<|tool_calls_section_begin|>", "<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>",
       "<|channel|>commentary to=", "to=functions."]
    thinking_tags: [think, thinking, thought, reasoning]  # the tags in which a model's thinking leaks into its text
