# perdure run examples/invoices/job.yaml -o out
goal: Turn the invoices into one table of lines that add up.
inputs:
  invoices: {files: [files/]}
plan:
  steps:
    - id: extract
      action: Read the invoice. List each of its lines, credits too, and no subtotal or tax.
      for_each: invoices
      fields:
        - {name: supplier, description: Who sent the invoice}
        - {name: subtotal, type: number, description: The printed sum of the lines before tax}
        - name: lines
          type: list
          fields:
            - {name: item}
            - {name: quantity, type: number}
            - {name: amount, type: number, description: Negative for a credit}
          adds_up: {amount: subtotal}    # otherwise the lines stay, and the difference is a gap
      evidence: true
      on_failure: continue
    - id: save
      action: Save the lines.
      strategy: tool
      tool: write_table
      args: {source: extract.lines, name: lines.csv, review: true}    # a row for each line, with its quote
    - id: spent
      action: Sum the lines by supplier.
      strategy: tool
      tool: query
      args:
        sql: |
          SELECT supplier, count(*) AS lines, sum(amount) AS amount
          FROM extract.lines JOIN extract USING (key) GROUP BY supplier ORDER BY amount DESC
  result: spent
