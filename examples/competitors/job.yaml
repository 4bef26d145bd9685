# perdure run examples/competitors/job.yaml
goal: Compare the competitors of Pedalbook, our booking software for bicycle workshops at $59 a month.
concurrency: auto
inputs:
  clippings: {files: [clippings/]}
plan:
  steps:
    - id: discover
      action: List the products in these clippings that compete with Pedalbook.
      strategy: reduce
      over: clippings
      fields:
        - {name: names, type: list, required: true}
      checks: '"Pedalbook" not in output.names'
    - id: profile
      action: Find what the clippings say about {{ item }}. Where they disagree, the newest one holds.
      for_each: steps.discover.names    # one agent for each name, side by side
      strategy: react
      tools: [find, read]               # to search the web as well, add and grant web_search and web_fetch
      fields:
        - {name: name, required: true}
        - {name: usd_per_month, type: number}
        - {name: customers}
        - {name: strength}
        - {name: weakness}
    - id: compared
      action: Put the competitors in order of price.
      strategy: tool
      tool: query
      args:
        sql: |
          SELECT name, usd_per_month, customers, strength, weakness FROM profile ORDER BY usd_per_month, name
    - id: save
      action: Save the table.
      strategy: tool
      tool: write_table
      args: {source: compared, name: competitors.csv}
    - id: comment
      action: Say in one paragraph which competitor threatens Pedalbook most, and why.
      depends_on: [compared]
    - id: report
      action: Save the report.
      strategy: tool
      tool: write_file
      args:
        name: report.md
        content: |
          # Pedalbook's competitors

          {{ steps.comment.text }}

          {{ steps.compared.rows | table }}
