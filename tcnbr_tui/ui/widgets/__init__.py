"""Generic widgets, with no knowledge of carts.

- `text`: styled lines of plain text, and functions that truncate, justify and wrap them.
- `borders`: widgets with fitted, clickable border labels.
- `panes`: widgets that display such lines.
- `chart`: a pane that displays a text chart.
- `screens`: the base classes of screens and dialogs.
"""
