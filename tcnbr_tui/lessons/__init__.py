"""Lessons: scripts with notes, pauses and tasks.

- `catalog` lists the built-in lessons, and `progress` stores a student's work in each. Neither imports the engine.
- `loader` parses a lesson, splits it into pages and builds its student copy.
- `tasks` decides whether a cart state or a typed answer passes a task, and `feedback` words a failed check.
- `recordings` parses a student's recording, from which `grading` derives the grade and `navigation` each page's cart.
- `caching_engine` caches the states that those two replay.
- `pages` is what a page displays, with the wording of each result.
- `submissions` finds the students' files, and builds the rows of the grade table.
"""
