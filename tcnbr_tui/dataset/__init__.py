"""Loads purchase data into flat arrays, and exposes it as of a given day.

Modules, from the bottom up:

    purchases       trips and items as day-ordered arrays
    sales_index     per-product totals over ranges of trips
    trip_index      the indexes that the histories of all days share
    prices          integer money and per-day price lists
    aliases         pronounceable labels for products that have only an ID
    revision_logs   how each product's price, cost and category changed over time
    catalogue       product IDs, names, categories and mean prices
    history         the view of a store before a given day, which is all that a scorer receives
    store           a whole data set, with customer lookup
    lines           cleaned purchase lines as an Arrow table, and their compact Parquet format
    ambiguity       the error for data that can be read in more than one way, with its choices
    readers/        parses CSV, JSON, Parquet, spreadsheets and DataFrames into purchase lines
    builder         aggregates purchase lines into a store
    cache           the on-disk cache of built stores
    sources         `open_store` and the built-in data sets
    preview         what a file becomes under given options, for the import screen
    import_choices  the answers given on that screen
"""
