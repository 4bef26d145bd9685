# perdure run examples/markdown/job.yaml
goal: Turn these project notes into one table.
concurrency: auto
inputs:
  notes: {files: [notes/]}
plan:
  steps:
    - id: extract
      action: Describe this project note.
      for_each: notes
      fields:
        - {name: title, required: true}
        - {name: date, type: date}
        - {name: owner, description: The team that does the work}
        - {name: status, choices: [idea, in progress, blocked, done]}
        - {name: open_tasks, type: integer, required: true, description: The number of unticked boxes}
        - {name: summary, required: true, description: One sentence}
      checks: output.summary | length <= 200    # a longer one goes back to the model
      on_failure: continue    # a note that fails keeps its row, and the rest go on
    - id: save
      action: Save the table.
      strategy: tool
      tool: write_table
      args: {source: extract, name: notes.csv}
