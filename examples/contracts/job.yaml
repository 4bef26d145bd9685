# perdure run examples/contracts/job.yaml --model local -o out
goal: Tabulate each contract's parties, date and governing law.
concurrency: auto           # as many calls at once as the server takes
inputs:
  contracts: {files: [files/]}
plan:
  steps:
    - id: extract
      action: Extract the contract's parties, agreement date and governing law.
      for_each: contracts
      fields:
        - {name: parties, type: list, description: The names of the parties to the contract}
        - {name: agreement_date, type: date, description: The date on which the contract was made}
        - {name: governing_law, type: string, description: The state or country whose law governs the contract}
      evidence: true          # each value needs a quote from its contract
      on_failure: continue    # a contract that fails keeps its row, and the rest go on
    - id: save
      action: Save the table.
      strategy: tool
      tool: write_table
      args: {source: extract, name: contracts.csv, review: true}   # with quotes, and notes on what to check
