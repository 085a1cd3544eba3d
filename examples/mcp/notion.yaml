# Notion's local server, which needs Node.js. For its hosted one, see "Signing in" in docs/mcp.md.
# Export an internal integration's secret as NOTION_TOKEN, give the integration some pages, then:
#   tuppence run --config examples/mcp/notion.yaml --profile notion "What does our returns policy say?"
# This has not been run against the live service: `tuppence doctor` checks the connection and the tools' names.
mcp_servers:
  notion:
    command: npx
    args: [-y, "@notionhq/notion-mcp-server@2.5.2"]
    env: {NOTION_TOKEN: "${NOTION_TOKEN}"}
    effects: {API-post-search: read, API-delete-*: dangerous}
profiles:
  notion: {tools: ["mcp__notion__*"]}
