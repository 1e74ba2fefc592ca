"""Runs a cart on background threads and reports the results as events. Imports no UI framework.

- `manager`: `SessionManager`, the entry point. It queues commands and owns the active session.
- `cart_session`: one cart with its recording, and the immutable view that screens render.
- `events`: the events that the manager publishes through its callback.
- `policy`: what differs between a local user and a web client.
- `executor`: the single-threaded job queue.
- `prefetcher`: scores the trip that is likely to be opened next.
- `command_factories`: builds the commands whose arguments depend on the current state.
- `lesson_runner`: steps through a lesson and checks its tasks.
- `progress_retry`: retries the failed saves of lesson progress.
- `data_import`: the steps and previews of the import dialog.
- `runtime_tuning`: interpreter settings for low input latency.
"""
