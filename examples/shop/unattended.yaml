# The shop, at work while you are away. README.md says how to start it.

budget: {daily_usd: 2.00, timezone: Europe/London}
tools: {python: [shop_tools.py]}

# Results, questions and alerts come here, and you can write back.
telegram: {users: [123456789], profile: owner}

profiles:
  owner:
    tools: [order, stock, inbox, refund, Schedule]
    tier: budget
    budget_usd: 0.20
    instructions: You work for a small camping shop. Look an order up before you act on it.
  clerk:  # It reads what strangers write, so it can only look things up.
    tools: [order, stock, inbox]
    tier: budget
    budget_usd: 0.20
    instructions: You work for a small camping shop, and report to its owner in a few lines.

schedules:
  digest:
    cron: "0 7 * * 1-5"
    monthly_usd: 3
    task: {profile: clerk, prompt: "Write the morning digest: the mail that is waiting, and what is out of stock."}
  inbox:
    cron: "* * * * *"
    watch: {tool: inbox}  # No model is called until the mail changes.
    monthly_usd: 10
    task: {profile: clerk, prompt: "Tell me of any new mail that needs me, with a draft reply. Ignore spam."}

hooks:
  orders:
    secret_env: SHOP_HOOK_SECRET
    profile: clerk
    daily_usd: 0.50
    prompt: Check the stock for this new order. If we are out, ask me what to offer.
