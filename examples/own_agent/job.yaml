# pip install langchain
# PERDURE_TOOLS=examples/own_agent/agent.py perdure run examples/own_agent/job.yaml
goal: Settle each complaint.
inputs:
  complaints:
    items:
      - Order 101 came more than a week late. I want money back.
      - Order 102 was a day late.
      - Order 103 is the wrong shade of green.
plan:
  steps:
    - id: settle
      action: Settle the complaint.
      for_each: complaints
      strategy: code
      code: support
      args: {messages: [{role: user, content: "{{ item }}"}]}
      tools: [look_up, refund]
      fields:
        - {name: refunded, type: number}
        - {name: reply}
    - id: save
      action: Save the table.
      strategy: tool
      tool: write_table
      args: {source: settle, name: complaints.csv}
tools:
  look_up: {}
  refund: {approval: always}    # a person is asked, while the other complaints go on
