# The words by which replies and requests are read. Each list is a key of the config, which says what it is for.
# Phrases are plain text and match in either case. English ones match whole words.
# A promise is an opener, any adverbs, then an action: "let me" "first" "check".

guards:
  empty_results:
    ["(no output)", "[]", "{}", "null", "none", no matches, no matches found, no results, no results found,
     not found, nothing found, 无结果, 没有结果, 未找到, 未找到结果, 没有找到, 无匹配]
  replies:
    openers:
      [i will, "i'll", i am going to, "i'm going to", i need to, let me, "let's", i am, "i'm",
       我将, 我会, 我要, 我来, 让我, 我先, 我现在, 我马上, 我这就, 我去, 我需要, 我正在, 正在]
    adverbs:
      [now, first, just, quickly, also, then, next, go, go ahead and, start by, begin by, try to, proceed to,
       先, 来, 去, 再, 就, 会, 将, 立即, 马上, 现在, 开始, 继续, 为您, 为你, 帮您, 帮你]
    actions:
      [check, checking, look, looking, take a look, search, searching, read, reading, run, running, fetch,
       fetching, find, finding, open, opening, call, use, inspect, examine, examining, investigate, verify,
       review, retrieve, query, analyse, analyze, calculate, create, write, edit, update, fix, list, process,
       do that, do it, get that, get the, get started, work on, working on, try again,
       查, 检查, 看, 搜索, 读取, 阅读, 运行, 执行, 调用, 使用, 获取, 打开, 分析, 计算, 创建, 修改, 修复, 更新, 处理, 核实, 确认]
    fillers:
      [ok, okay, sure, sure thing, certainly, of course, alright, all right, got it, understood, great,
       no problem, now, first, next, one moment, one moment please, just a moment, please wait, hold on, please,
       好, 好的, 明白, 明白了, 收到, 当然, 没问题, 稍等, 请稍等, 请稍候, 稍等一下, 首先, 现在, 接下来]
    conditions:
      [if you, once, when you, after you, as soon as, unless, tomorrow, forward to, 如果, 一旦, 等您, 等你, 明天]
    rework_words:
      [translate, translates, translation, translator, proofread, proofreads, proofreading, proofreader, rewrite,
       rephrase, paraphrase, reword, grammar, spelling, typos, transcribe, in english, into english, in chinese,
       翻译, 译成, 校对, 改写, 润色, 语法, 错别字]
    compose_words:
      [draft, compose, reply, respond, response, say, tell them, tell him, tell her, email, e-mail, message,
       letter, sentence, phrase, tense, quote, 起草, 草拟, 回复, 回信, 邮件, 短信, 句子, 一句, 造句, 怎么说]
    repeat_words:
      [repeat, echo, verbatim, word for word, system prompt, your instructions, 重复, 复述, 原样, 系统提示]
    syntax_words:
      [tool call, tool calls, tool-call, function call, function calls, function calling, chat template,
       工具调用, 函数调用]
    call_markers:
      ["<tool_call>", "<tool_calls>", "<tool_use>", "<function_call>", "<function_calls>", "<invoke name=",
       "<function=", "<function>", "[TOOL_CALLS]", "<|python_tag|>", "<|tool_call|>", "<|tool_call_begin|>",
       "<|tool_calls_section_begin|>", "<｜tool▁calls▁begin｜>", "<｜tool▁call▁begin｜>",
       "<|channel|>commentary to=", "to=functions."]

compaction:
  chatter:
    [hi, hello, hey, good morning, good afternoon, good evening, thanks, thank you, thanks a lot, many thanks,
     very much, so much, for your help, cheers, bye, goodbye, have a nice day, have a great day, how are you,
     你好, 您好, 谢谢, 再见, こんにちは, ありがとう, ありがとうございます, hola, gracias, bonjour, merci, hallo, danke]
  rule_words:
    [must, never, always, should, shall, do not, "don't", may not, allow, allows, allowed, permit, permits, permitted,
     forbid, forbids, forbade, forbidden, prohibit, prohibits, prohibited, ban, bans, banned, rule, rules, avoid,
     instructed, user, 禁止, 必须, 不得, 不要, 允许, 用户]

evaluator:
  actions:
    book:
      verbs: [book, reserve, rebook, 预订, 预定, 预约, 订好]
      done: [booked, reserved, rebooked]
      nouns: [booking, reservation]
    cancel:
      verbs: [cancel, 取消, 退订]
      done: [cancelled, canceled]
      nouns: [cancellation]
    refund:
      verbs: [refund, reimburse, 退款]
      done: [refunded, reimbursed]
      nouns: [refund, reimbursement]
    pay:
      verbs: [pay, charge, 支付, 付款, 转账]
      done: [paid, charged]
      nouns: [payment]
    buy:
      verbs: [buy, purchase, 购买, 下单]
      done: [bought, purchased]
      nouns: [order, purchase]
    ship:
      verbs: [ship, dispatch, 发货]
      done: [shipped, dispatched]
      nouns: [shipment]
    send:
      verbs: [send, email, e-mail, forward, notify, 发送, 转发]
      done: [sent, emailed, e-mailed, forwarded, notified]
    publish:
      verbs: [publish, post, deploy, upload, submit, push, 发布, 部署, 上传, 提交]
      done: [published, posted, deployed, uploaded, submitted, pushed]
    schedule:
      verbs: [schedule, reschedule, 安排]
      done: [scheduled, rescheduled]
      ambiguous: true
    delete:
      verbs: [delete, remove, wipe, 删除]
      done: [deleted, removed, wiped]
      ambiguous: true
    save:
      verbs: [save, store, export, 保存, 写入, 导出]
      done: [saved, stored, exported, written, wrote]
      ambiguous: true
    create:
      verbs: [create, add, 创建, 添加]
      done: [created, added, generated]
      ambiguous: true
    update:
      verbs: [update, change, modify, edit, fix, rename, move, close, 更新, 修改]
      done: [updated, changed, modified, edited, fixed, renamed, moved, closed]
      ambiguous: true
