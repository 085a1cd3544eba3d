# Brave's search server, which needs Node.js, and WebFetch to read what it finds. Export BRAVE_API_KEY, then:
#   tuppence run --config examples/mcp/search.yaml --profile research "Who makes two-person tents under 1 kg?"
# Set cost_usd to your plan's price for one search. docs/mcp.md#search-the-web has a way that needs no server.
# This has not been run against the live service: `tuppence doctor` checks the connection and the tools' names.
mcp_servers:
  brave:
    command: npx
    args: [-y, "@brave/brave-search-mcp-server@2.1.4", --transport, stdio]
    env: {BRAVE_API_KEY: "${BRAVE_API_KEY}"}
    includeTools: [brave_web_search, brave_news_search]
    effect: read
tools:
  options:
    "mcp__brave__*": {cost_usd: 0.005}
profiles:
  research: {tools: ["mcp__brave__*", WebFetch]}
