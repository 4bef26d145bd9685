"""Files in and out: the text of documents, the rows of tables, and quotes found in them."""
