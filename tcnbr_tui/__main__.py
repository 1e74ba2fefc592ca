"""Entry point of `python -m tcnbr_tui`."""

from tcnbr_tui.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
