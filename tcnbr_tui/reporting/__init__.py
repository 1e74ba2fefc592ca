"""Presents states and results as text, records and charts, identically in the app and on the command line.

Modules:
    formatting: Labels for customers, trips and products, and number formats.
    sentences: Describes an event and its effect on the list in English.
    records: A state as a dict, and its serialization as JSON Lines or CSV.
    notebook: A state as HTML.
    alignment: Pads rows of text into columns.
    tables: Plain-text tables for the headless commands.
    charts: The data of a chart, independent of how it is drawn.
    text_charts: Draws a chart with terminal characters.
"""
