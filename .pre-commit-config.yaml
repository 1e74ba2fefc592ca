# The hooks run the tools of the active venv, so they have the versions and the configuration of `pip install -e ".[dev]"`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^tcnbr_tui/.*\.py$
        pass_filenames: false
      - id: lint-imports
        name: import rules
        entry: lint-imports
        language: system
        files: ^tcnbr_tui/.*\.py$
        pass_filenames: false
