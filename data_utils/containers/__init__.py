"""Files to rows and records, whatever they hold: delimited text, workbooks, JSON and Parquet."""
