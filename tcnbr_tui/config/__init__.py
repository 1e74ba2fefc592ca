"""Options and their value types. Nothing here imports a heavy library, so that `--help` is instant.

value_types   parsers and formatters of option values
options       `Option`, and `OptionSet`, the base class of all settings
choices       the enums of the cart's options
components    `ComponentSpec`, which names a scorer or a solver
data, evaluation, server   the settings of reading a file, of `evaluate` and of `serve`

The cart's own settings are in `simulation.settings`, above the scorers, solvers and constraints that they name.
"""
