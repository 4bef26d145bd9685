# perdure run examples/publish/job.yaml
# Put your own address in `url`, and its host in PERDURE_HTTP_ALLOW.
goal: Publish a short buyer's guide to booking software for bicycle workshops.
inputs:
  clippings: {files: [../competitors/clippings/]}
plan:
  steps:
    - id: research
      action: Collect each booking product's newest price and what it does, with the name of the clipping that says so.
      strategy: react
      tools: [find, read]
      fields:
        - name: facts
          type: list
          required: true
          fields: [{name: fact, required: true}, {name: clipping, required: true}]
    - id: draft
      action: Write the guide from the research, in at most 120 words.
      depends_on: [research]
      context: full
      strategy: review        # a draft that fails goes back to the writer with the reasons
      success_criteria:
        - Every product is named with its newest price.
        - Every claim is in the research.
      fields:
        - {name: title, required: true}
        - {name: body, required: true, description: Markdown without headings}
    - id: format
      action: Lay out the page.
      strategy: tool
      tool: write_file
      args:
        name: guide.md
        content: |
          # {{ steps.draft.title }}

          {{ steps.draft.body }}

          ## Sources

          {{ steps.research.facts | table }}
    - id: page
      action: Read the finished page.
      depends_on: [format]
      strategy: tool
      tool: read
      args: {source: guide.md, length: 100000}
    - id: publish
      action: Publish the page.
      strategy: tool
      tool: http_request
      args:
        method: POST
        url: https://blog.example/posts
        json: {title: "{{ steps.draft.title }}", markdown: "{{ steps.page.text }}"}
  result: draft
tools:
  http_request: {approval: always}    # a person sees the exact request before it is sent
