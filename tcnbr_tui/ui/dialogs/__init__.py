"""Modal dialogs. All except `base` are imported after the first list is drawn.

- `base`: the common frame, key hints and close behaviour. The styles are in `dialogs.tcss`.
- `menu`: the generic menu, and the menus of actions, screens and themes.
- `examples`, `cart_menus`, `lessons`: the start menu and the menus of example trips, modes, trips and lessons.
- `prompt`: single-value input, such as the budget.
- `search`: the searches for a product, a customer and an action, with their text index.
- `settings`, `option_groups`: the settings dialog, and the options that it lists.
- `data_import`, `import_tables`: the import dialog, and its tables.
- `export`, `help`: one dialog each.
"""
