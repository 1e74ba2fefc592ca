"""Serves the app to browsers. The HTTP server is one process, and each client's app runs in a worker process.

The server process, which imports neither `ui` nor `session`:

- `server` runs the event loop, `descriptors` accepts connections, and `routes` handles HTTP requests and WebSockets.
- `state_directory` locates, locks and expires the durable state.
- `client_registry` identifies clients, with `resume_codes`, and `class_roster` lists their progress for the teacher.
- `session_pool` limits the running workers, and `client_session` ties a browser to its worker.
- `launcher` starts the fork server and the workers, and `textual_serve_adapter` relays their output.

A worker process:

- `worker` is the entry point, and `fork_server` forks workers from a preloaded process.
- `policy` and `session_policy` adapt the app to a remote client, and `driver` connects it to the server.
- `client_store` saves the client's work.

Both:

- `config` is what is served, and `connection` is what the server passes to a worker on each connection.
- `database` is the durable state, and `submissions` copies from it the files that `tcnbr-tui grade` reads.
- `validation` checks all client input, and `redaction` removes server paths and flags from output.
"""
