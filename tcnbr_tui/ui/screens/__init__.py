"""The app's screens, one class for each entry of `ui.registry.SCREENS`.

Base classes:

- `base`: `BaseScreen`, with the chrome and the actions that every screen has.
- `analysis`: `AnalysisScreen`, which computes its content on the analysis thread.
- `grid`: `GridScreen`, a table with one product in each row.

Screens, with the names that scripts and tabs use for them:

- `cart` (cart), `strategy_comparison` (compare), `explanation` (why), `budget_curve` (curve)
- `solver_comparison` (race), `results` (results), `history` (history), `scorer_comparison` (scorers)
- `manual_selection` (hand), `solver_trace` (watch), `setting_comparison` (average)

To add a screen, subclass a base class, add its name to `scripting.screens`, and register it in `ui.registry`.
"""
