# perdure run examples/review/job.yaml
goal: Answer each complaint about a meal box.
inputs:
  complaints:                 # fictional
    items:
      - {id: late, complaint: My box came two days late., refund_usd: 12}
      - {id: limes, complaint: There were no limes in the box., refund_usd: 3}
plan:
  steps:
    - id: reply
      action: Write our reply to this customer of our meal boxes.
      for_each: complaints
      strategy: review
      roles:
        - You are a support agent who writes warmly and briefly.
        - You are the support lead, who lets no wrong figure or rash promise go out.
      success_criteria:
        - It apologises, and states the exact refund.
        - It promises nothing but the refund.
      rounds: 2               # a draft goes back at most twice
    - id: save
      action: Save the replies.
      strategy: tool
      tool: write_table
      args: {source: reply, name: replies.csv, include: [complaint]}
