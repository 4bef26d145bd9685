# perdure run examples/tree_search/job.yaml
goal: Timetable the classes of a (fictional) open day.
plan:
  steps:
    - id: timetable
      action: >-
        Put the classes soup, cakes, pasta and bread in order, one after another. Bread needs time to rise, so at
        least two classes follow it. Soup comes straight after pasta. Cakes cannot be first or last.
      strategy: tree_search
      width: 2                # candidates for each move, and branches followed at a time
      depth: 3                # moves in a branch
      max_calls: 15
      fields:
        - {name: order, type: list, required: true, choices: [soup, cakes, pasta, bread]}
      checks:                 # a score is a model's opinion, so the answer is also tested
        - output.order | sort == ["bread", "cakes", "pasta", "soup"]
        - '"bread" in output.order[:2]'
        - '"pasta soup" in output.order | join(" ")'
        - '"cakes" in output.order[1:3]'
