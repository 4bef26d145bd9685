# sqlite3 helpdesk.db < examples/tickets/fictional-tickets.sql
# PERDURE_CONNECTIONS__HELPDESK__URL=sqlite:///helpdesk.db perdure run examples/tickets/job.yaml
goal: Classify the help desk's tickets, and keep the table `ticket_labels` in step with them.
inputs:
  tickets:
    connection: helpdesk
    sql: SELECT * FROM tickets ORDER BY id
    key: id                               # a ticket stays the same ticket, wherever it stands
tools:
  write_rows: {approval: never, allow: [helpdesk.ticket_labels]}
plan:
  steps:
    - id: classify
      action: Classify this support ticket of a bicycle rental service.
      for_each: tickets
      show: [item.subject, item.body]     # no address goes to the model, and a new status costs nothing
      fields:
        - {name: topic, required: true, choices: [billing, bike, app, account, other]}
        - {name: urgent, type: boolean, required: true, description: Someone is in danger or cannot end a ride}
    - id: store
      action: Write the labels back.
      strategy: tool
      tool: write_rows
      args: {connection: helpdesk, table: ticket_labels, source: classify, prune: true}
