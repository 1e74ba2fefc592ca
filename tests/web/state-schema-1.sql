-- A dump of a server's state at schema version 1. Never regenerate it.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE clients (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            student_name TEXT NOT NULL,
            resume_code TEXT UNIQUE,
            last_used_time REAL NOT NULL
        );
INSERT INTO "clients" VALUES(1,'Ada Lee','7KQ2-M9XD',1.79951995916577863693e+09);
CREATE TABLE documents (
            client_id INTEGER NOT NULL REFERENCES clients ON DELETE CASCADE,
            name TEXT NOT NULL,
            content TEXT NOT NULL,
            PRIMARY KEY (client_id, name)
        );
INSERT INTO "documents" VALUES(1,'progress/tour','{"format": 2, "page": 1, "finished": false, "solved": ["tight"], "tasks": 2, "submitted": [], "lesson": "", "recording": "format 3\nuser ann\ntrip 2\npage 1\nbudget 7\nsubmit tight\n"}');
CREATE TABLE server (access_token TEXT NOT NULL, port INTEGER NOT NULL, run_number INTEGER NOT NULL);
INSERT INTO "server" VALUES('fixture-token',8000,1);
CREATE TABLE session_keys (
            digest TEXT NOT NULL UNIQUE,
            client_id INTEGER NOT NULL REFERENCES clients ON DELETE CASCADE
        );
INSERT INTO "session_keys" VALUES('66e7c82b49bb291dd09c8e020448311c4a7bb96aeb5c5db769f66812b13a50b5',1);
CREATE TABLE submissions (
            client_id INTEGER PRIMARY KEY REFERENCES clients ON DELETE CASCADE,
            file_name TEXT UNIQUE COLLATE NOCASE,
            is_written INTEGER NOT NULL,
            script TEXT NOT NULL
        );
INSERT INTO "submissions" VALUES(1,NULL,0,'# Ada Lee
format 3
user ann
trip 2
page 1
budget 7
submit tight
');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('clients',1);
COMMIT;
