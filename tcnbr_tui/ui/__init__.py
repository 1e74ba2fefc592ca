"""The Textual application. It renders the views of `tcnbr_tui.session` and submits commands to it.

- `app`: `TcnbrApp`, and the `AppPolicy` that adapts it to a terminal or a browser.
- `launch`, `headless`, `handout`: run the app in a terminal, under a script, or to render a lesson as HTML.
- `base_app`: its base class, which handles input delivery, exit codes and screen capture.
- `lesson_controller`, `menu_controller`, `import_controller`, `player`, `status`: the app's collaborators.
- `registry`: the definition of every screen. A new screen is declared here.
- `screens`, `dialogs`, `views`, `widgets`: what is displayed.
- `keys`: actions, user key bindings and terminal input.

The environment variables below are set here because Textual and NumPy read them when they are imported.
"""

import os

# Textual waits one or two frames after each repaint, and opening a screen takes several repaints.
os.environ.setdefault("TEXTUAL_FPS", "240")
# The scorers use one BLAS thread, and starting the others would delay the first list.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
