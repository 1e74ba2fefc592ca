"""The script language, which `docs/scripts.md` specifies.

Modules, from the bottom up:
    screens: The screen names that `show` accepts.
    markers: The lines with which a recording tracks a lesson.
    formatter: Formats commands and markers as lines.
    instructions: The parsed form of the other lines that are not cart commands.
    fields: The fields that `expect` and `check` can read.
    failures: Failed assertions, and their report.
    assertions: The operators of `expect` and `check`, and their evaluation.
    migrations: Converts scripts of earlier formats to the current one.
    parser: The grammar. Parses one line into an instruction.
    component_allowlist: Identifies the instructions that select a component, which may load code.
    loader: Reads a whole script, groups its tasks, and separates its initial settings from its body.
    runner: Executes instructions against a `LiveCart`.
    recording: Records a session as a script and as an event log.
    assertion_generator: Converts a recording to a test script.
    snapshots: Compares events with a stored file.
    stream: Executes lines one at a time for another program.
"""
