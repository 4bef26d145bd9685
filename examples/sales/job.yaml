# perdure run examples/sales/job.yaml
goal: Write a sales report with month-on-month and year-on-year change, the top 5 categories and a chart.
inputs:
  sales: {rows: fictional-sales.csv}
plan:
  steps:
    # SQL computes every figure. Periods are joined by date, so a gap gives an empty cell and no wrong change.
    - id: monthly
      action: Total each month, with its change on the month and on the year before.
      strategy: tool
      tool: query
      args:
        sql: |
          WITH months AS (SELECT date_trunc('month', sales_month) AS month, sum(sales) AS total FROM sales GROUP BY 1)
          SELECT strftime(this.month, '%Y-%m') AS month, this.total,
                 round(100 * (this.total / nullif(month_ago.total, 0) - 1), 4) AS mom_pct,
                 round(100 * (this.total / nullif(year_ago.total, 0) - 1), 4) AS yoy_pct
          FROM months this
          LEFT JOIN months month_ago ON month_ago.month = this.month - INTERVAL 1 MONTH
          LEFT JOIN months year_ago ON year_ago.month = this.month - INTERVAL 1 YEAR
          ORDER BY 1
    - id: yearly
      action: Total each year, with its change on the year before.
      strategy: tool
      tool: query
      args:
        sql: |
          WITH years AS (SELECT year(sales_month) AS year, sum(sales) AS total FROM sales GROUP BY 1)
          SELECT this.year, this.total, round(100 * (this.total / nullif(year_ago.total, 0) - 1), 4) AS yoy_pct
          FROM years this LEFT JOIN years year_ago ON year_ago.year = this.year - 1
          ORDER BY 1
    - id: categories
      action: Rank the categories.
      strategy: tool
      tool: query
      args:
        sql: |
          SELECT kind_of_business AS category, sum(sales) AS total,
                 round(100 * sum(sales) / sum(sum(sales)) OVER (), 4) AS share_pct
          FROM sales GROUP BY 1 ORDER BY total DESC, category
    - id: top_by_year
      action: Find each year's five largest categories.
      strategy: tool
      tool: query
      args:
        sql: |
          SELECT year(sales_month) AS year, kind_of_business AS category, sum(sales) AS total,
                 round(100 * sum(sales) / sum(sum(sales)) OVER (PARTITION BY year(sales_month)), 4) AS share_pct
          FROM sales GROUP BY 1, 2
          QUALIFY row_number() OVER (PARTITION BY year(sales_month) ORDER BY sum(sales) DESC, kind_of_business) <= 5
          ORDER BY 1, total DESC, category
    - id: chart
      action: Chart the monthly totals.
      strategy: tool
      tool: write_chart
      args: {source: monthly, name: sales.svg, kind: line, x: month, y: total, title: Sales by month}
    - id: comment
      action: Describe the trend, the seasons and the leading categories in one paragraph. Compute no new figure.
      depends_on: [monthly, yearly, categories]
      context: full
    - id: report
      action: Save the report.
      strategy: tool
      tool: write_file
      args:
        name: report.md
        content: |
          # Sales report

          {{ steps.comment.text }}

          Total sales: {{ steps.yearly.rows | map(attribute="total") | sum }}

          ![Sales by month]({{ steps.chart.name }})

          ## Top 5 categories

          {{ steps.categories.rows[:5] | table }}

          ## By year

          {{ steps.yearly.rows | table }}

          {{ steps.top_by_year.rows | table }}

          ## By month

          {{ steps.monthly.rows | table }}
