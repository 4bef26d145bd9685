# perdure run examples/markdown/goal.yaml
goal: >-
  Turn these project notes into one table, with each note's title, date, owner, status, number of open tasks and a
  one-sentence summary.
concurrency: auto
inputs:
  notes: {files: [notes/]}
