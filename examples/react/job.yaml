# perdure run examples/react/job.yaml
goal: Find the category whose sales are shrinking fastest.
inputs:
  sales: {rows: ../sales/fictional-sales.csv}
plan:
  steps:
    - id: investigate
      action: Which category's sales fell most, in percent, from the first year to the last?
      strategy: react
      tools: [query]          # the agent gets no other tool
      max_turns: 10
      fields:
        - {name: category, required: true}
        - {name: change_pct, type: number, required: true, description: Negative for a fall}
