"""Keyboard and mouse input.

- `actions`: the actions that every screen has, with their default keys.
- `preferences`: the settings file, which holds the theme and the user's key bindings.
- `queue`: delivers input events to the app one at a time.
- `terminal_driver`, `decoder`: read and decode the bytes from a POSIX terminal.
"""
