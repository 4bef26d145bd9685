"""Reading tables: from a CSV file, a workbook, Parquet or JSON to typed rows."""
