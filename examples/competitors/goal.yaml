# perdure run examples/competitors/goal.yaml
goal: >-
  We make Pedalbook. Find our competitors in these press clippings, and compare their current price, customers,
  strength and weakness in a table and a short report.
concurrency: auto
inputs:
  clippings: {files: [clippings/]}
