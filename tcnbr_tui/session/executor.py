"""A FIFO job queue with one daemon thread."""

import queue
import threading
from collections.abc import Callable

Job = Callable[[], object]


class JobCancelled(BaseException):
    """Raised inside a job whose result is no longer needed.

    It derives from `BaseException` so that a plugin's `except Exception` cannot catch it.
    """


class SerialExecutor:
    """Runs jobs one at a time, in submission order, on a daemon thread.

    `ThreadPoolExecutor` and Textual's thread workers are unsuitable, because they block process exit until a
    running solve has finished.

    Args:
        on_error: Called on the executor's thread with any exception that a job raises.
        name: The thread's name.
    """

    def __init__(self, on_error: Callable[[Exception], object], name: str | None = None) -> None:
        self._jobs: queue.Queue[Job | None] = queue.Queue()
        self._on_error = on_error
        self._thread = threading.Thread(target=self._run_jobs, name=name, daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        """Whether a job is running or queued."""
        return self._jobs.unfinished_tasks > 0

    def submit(self, job: Job) -> None:
        """Queue `job` and return immediately."""
        self._jobs.put(job)

    def shut_down(self, timeout: float) -> bool:
        """Stop the thread after the queued jobs, waiting at most `timeout` seconds.

        Returns:
            Whether the thread has exited.
        """
        self._jobs.put(None)
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _run_jobs(self) -> None:
        for job in iter(self._jobs.get, None):
            try:
                job()
            except JobCancelled:
                pass
            except Exception as error:  # noqa: BLE001 - forwarded to `on_error`.
                self._on_error(error)
            except SystemExit as error:
                # It would end only this thread, and no later job would run.
                self._on_error(RuntimeError(f"A job called sys.exit({error.code!r})."))
            finally:
                self._jobs.task_done()
        self._jobs.task_done()  # For the `None` sentinel.
