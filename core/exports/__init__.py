"""Writing files: results as tables, review workbooks and Word documents."""
