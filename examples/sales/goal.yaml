# perdure run examples/sales/goal.yaml
goal: >-
  Write a sales report with each month's total, its month-on-month and year-on-year change, the top 5 categories,
  and a chart.
inputs:
  sales: {rows: fictional-sales.csv}
