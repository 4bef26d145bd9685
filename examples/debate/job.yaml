# perdure run examples/debate/job.yaml
goal: Decide how our bakery gets its delivery van.
plan:
  steps:
    - id: decide
      action: >-
        Should the (fictional) bakery buy or lease a van? Buying costs $24,000 of its $30,000 in cash, and the van
        would sell for $12,000 after three years. Leasing costs $450 a month for three years. Its only oven is old,
        and a new one costs $15,000.
      strategy: debate
      roles:
        - You are the accountant, who wants the lowest total cost.
        - You are the head baker, who wants the bakery never to stand still.
      rounds: 1               # of rebuttals, after the independent positions
      fields:
        - {name: decision, required: true, choices: [buy, lease]}
        - {name: reason, required: true}
