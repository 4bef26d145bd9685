# perdure run examples/feedback/goal.yaml
goal: >-
  Find the top 5 pain points in this feedback on our meal boxes, with true counts, and rank a proposal for each.
concurrency: auto
inputs:
  feedback: {rows: fictional-feedback.csv}
