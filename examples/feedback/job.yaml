# perdure run examples/feedback/job.yaml
goal: Find the top 5 pain points in this feedback on our meal boxes, with true counts, and rank a proposal for each.
concurrency: auto
inputs:
  feedback: {rows: fictional-feedback.csv}
plan:
  steps:
    - id: discover
      action: Name the pain points in these comments, as at most 10 short labels that do not overlap.
      strategy: reduce        # reads any number of comments, in calls that each fit the window
      over: feedback
      fields:
        - {name: themes, type: list, required: true}
    - id: label
      action: Choose the main pain point of this comment on a meal box, or `none` if no label fits.
      for_each: feedback
      batch: 20               # twenty comments a call; each still succeeds or fails alone
      fields:
        - {name: theme, required: true, choices: "{{ steps.discover.themes + ['none'] }}"}
    - id: top
      action: Count the comments on each pain point, and keep the top five.
      strategy: tool
      tool: query
      args:
        sql: |
          SELECT theme, count(*) AS comments, min(comment, 3) AS examples
          FROM label JOIN feedback USING (key)
          WHERE theme <> 'none'
          GROUP BY theme ORDER BY comments DESC, theme LIMIT 5
    - id: propose
      action: Propose one change that would remove this pain point of a meal-box service, and rate its effort.
      for_each: steps.top.rows
      fields:
        - {name: proposal, required: true, description: One sentence}
        - {name: effort, type: integer, required: true, choices: [1, 2, 3], description: "1 for days, 2 for weeks, 3 for months"}
    - id: ranked
      action: Rank the proposals by comments answered for the effort.
      strategy: tool
      tool: query
      args:
        sql: |
          SELECT row_number() OVER (ORDER BY comments / effort DESC, theme) AS rank, theme, comments, effort, proposal
          FROM top JOIN propose USING (key)
          ORDER BY rank
    - id: report
      action: Save the report.
      strategy: tool
      tool: write_file
      args:
        name: report.md
        content: |
          # Top pain points

          The proposals are ranked by comments divided by effort, which runs from 1 (days) to 3 (months).

          {{ steps.ranked.rows | table }}
