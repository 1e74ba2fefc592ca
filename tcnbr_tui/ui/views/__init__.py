"""Functions that render the session's state as styled lines. They hold no widgets, and never parse data as markup.

- `products`: product names, markers, prices and scores, shared by all screens.
- `chrome`, `lesson`: the header, timeline, footer and lesson panel around every screen.
- `cart`, `recommendations`, `list_footer`, `gauges`, `event_log`: the panes of the cart screen.
- `explanation`: why a product is or is not listed.
- `comparison_tables`: paired differences between settings, and between modes.
- `svg`: post-processing of screenshots.
"""
