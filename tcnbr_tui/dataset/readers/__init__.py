"""Readers that turn exported purchase logs into validated purchase lines.

Reading a file (also used for product tables and score files):

- `files`, `archives`: file discovery and size limits; decompression.
- `tables`: format detection, Parquet and DataFrames.
- `delimited`, `workbooks`, `json_tables`: CSV and TSV; xlsx, xls and ods; JSON and JSON Lines.
- `columns`: the dictionary-encoded `Column` and `Table` that every reader returns.
- `cells`, `dates`: parsers for IDs and numbers; for dates and times.
- `headers`: header detection and the vocabulary of column names.
- `roles`: the roles that `--columns` and the column names give.

Turning tables into purchase lines, which `pipeline` does in this order:

- `joins`: assembles a `PurchaseLog` (`log`) from the tables, with `sheets` and `basket_cells`.
- `identity`: customers and products.
- `trips`: days and trips.
- `inference`: tests the roles against a `sample` of the values. The finders in `required_roles`, `label_roles` and
  `amount_roles` return `candidates`, each with its evidence.
- `amounts`, `discounts`: prices, costs and the currency.
- `quantities`, `weights`: voids, returns and goods sold by weight.
"""
