# perdure run examples/customers/job.yaml -o out
goal: List each customer once.
inputs:
  customers: {rows: fictional-customers.csv, key: id}
plan:
  steps:
    - id: pair
      action: Find the same customer. Branches at different addresses are different customers.
      strategy: dedupe
      for_each: customers
    - id: once
      action: Keep the first row of each group, with the number of its rows.
      strategy: tool
      tool: query
      args:
        sql: >-
          SELECT first.key, first.name, first.address, count(*) AS entries
          FROM pair JOIN customers first ON first.key = coalesce(pair.same_as, pair.key)
          GROUP BY ALL ORDER BY 1
    - id: save
      action: Save the table.
      strategy: tool
      tool: write_table
      args: {source: once, name: customers.csv}
