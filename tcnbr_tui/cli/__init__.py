"""The command line.

- `entry_point`: `main`, which runs a command and maps errors and signals to exit codes.
- `parser`: the list of commands, the top-level parser, and the `completion` command.
- `arguments`: `CommandSpec` and the helpers with which a command declares and reads its arguments.
- `console`: standard output, messages and the progress bar. `verbose`: the app's log file.
- `app`, `replay`, `recommend`, `evaluate` (with `evaluation_table`), `simulate`, `split`, `data`, `lesson`, `grade`,
  `serve` (with `class_table`): one module for each command.

To add a command, write a module that defines `COMMAND`, and list it in `parser`. `--help` imports every command
module, so each must import NumPy, Rich and Textual, and anything that needs them, inside its functions.
"""

from tcnbr_tui.cli.entry_point import main

__all__ = ["main"]
