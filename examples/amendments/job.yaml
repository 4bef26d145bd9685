# perdure run examples/amendments/job.yaml -o out
# perdure ask THREAD "Which leases end before 2028, and what do they bring in each month?"
goal: Give one row for each lease, with its terms as amended.
inputs:
  papers: {files: [files/]}
plan:
  steps:
    - id: sort
      action: Find the number of the lease that this document is, or that it amends.
      for_each: papers
      fields:
        - {name: lease, description: "The lease's number, such as L-100"}
      evidence: true
    - id: terms
      action: Give the terms of the lease as they stand after all its amendments. A later one overrides an earlier one.
      strategy: reduce
      over: sort
      by: item.lease          # the files of one lease are read together
      fields:
        - {name: tenant, description: The name of the tenant}
        - {name: monthly_rent, type: number, description: The rent for one month}
        - {name: ends, type: date, description: The date on which the lease ends}
      evidence: true          # each quote names its own file
    - id: save
      action: Save the table.
      strategy: tool
      tool: write_table
      args: {source: terms, name: leases.csv, quotes: true}
