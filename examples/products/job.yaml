# perdure run examples/products/job.yaml -o out
goal: Put the supplier's price beside each product of the catalogue.
inputs:
  catalogue: {rows: fictional-catalogue.csv, key: sku}
  supplier: {rows: fictional-supplier.csv, key: article}
plan:
  steps:
    - id: pair
      action: Find the same product in the supplier's list. Another size or colour is another product.
      strategy: match
      for_each: catalogue
      against: supplier
      candidates: 5
      one_to_one: true        # an article that two products claim goes to the likest, and the other is marked
    - id: save
      action: Save the table.
      strategy: tool
      tool: write_table
      args: {source: pair, name: prices.csv, include: [name, match.title, match.price], review: true}
