# Three small businesses on one $2 a day. Each gets a profile, and a key that can use only that profile:
#
#   tuppence keys create camping --daily 1.00 --profile camping
#   tuppence keys create bakery --daily 0.60 --profile bakery
#   tuppence keys create studio --daily 0.80 --profile studio
#
# The keys' caps add up to more than $2, so that one can use what another leaves. The day's cap binds them all.

budget: {daily_usd: 2.00, monthly_usd: 50}
tools: {python: [../shop/shop_tools.py]}
profiles:
  camping:
    extends: customer
    tools: [order, stock, refund]
    budget_usd: 0.10
  bakery:
    tools: []
    tier: budget
    budget_usd: 0.02
    instructions: You answer for a bakery that opens at seven and is closed on Mondays. Never guess about allergens.
  studio:
    extends: content
    budget_usd: 0.15
