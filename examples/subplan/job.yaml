# perdure run examples/subplan/job.yaml
goal: Brief the board of Pedalbook, our booking software for bicycle workshops.
inputs:
  clippings: {files: [../competitors/clippings/]}
plan:
  steps:
    - id: brief
      action: Write a brief of three sentences on our rivals' prices and on the gaps in their products.
      strategy: subplan       # a supervisor plans the child steps when this one is reached
    - id: save
      action: Save the brief.
      strategy: tool
      tool: write_file
      args: {name: brief.md, content: "{{ steps.brief.text }}"}
budget: {max_steps: 12}       # the children count too
