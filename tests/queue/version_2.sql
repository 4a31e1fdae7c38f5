-- A queue as `fairfeed run` left it at version 2 of the schema, killed during its third job.
PRAGMA application_id = 1717660018;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE attempt (
  job        INTEGER NOT NULL,
  number     INTEGER NOT NULL,
  verdict    INTEGER NOT NULL,  -- 0 again, 1 done, 2 failed
  ending     INTEGER NOT NULL,  -- 0 exited, 1 signalled, 2 timed out, 3 lost, 4 interrupted
  code       INTEGER NOT NULL,
  started_us INTEGER,
  runtime_us INTEGER NOT NULL,
  PRIMARY KEY (job, number)
) WITHOUT ROWID;
INSERT INTO "attempt" VALUES(1,1,1,0,0,1798219103836415,4781);
INSERT INTO "attempt" VALUES(2,1,0,0,3,1798219103842143,2958);
INSERT INTO "attempt" VALUES(2,2,2,0,3,1798219103846276,2677);
CREATE TABLE claim (
  job      INTEGER PRIMARY KEY,
  attempts INTEGER NOT NULL,
  failures INTEGER NOT NULL,
  losses   INTEGER NOT NULL
);
INSERT INTO "claim" VALUES(3,1,0,0);
CREATE TABLE file (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, decimal_mark TEXT NOT NULL DEFAULT '.');
INSERT INTO "file" VALUES(1,'j.csv','.');
CREATE TABLE job (
  id         INTEGER PRIMARY KEY,
  name       TEXT,              -- the id that its user gave it
  alias      TEXT,              -- stands for `id` when that number is another job's name
  user       TEXT NOT NULL,
  command    TEXT NOT NULL,
  timeout_us INTEGER NOT NULL,  -- 0 for none
  retries    INTEGER NOT NULL,
  priority   INTEGER NOT NULL,
  stream     INTEGER NOT NULL,
  cost       INTEGER NOT NULL,
  submission INTEGER NOT NULL,
  file       INTEGER NOT NULL,
  line       INTEGER NOT NULL,
  batch      TEXT,
  labels     TEXT               -- a JSON object
, sort INTEGER NOT NULL DEFAULT 0, estimate_us INTEGER NOT NULL DEFAULT 0);
INSERT INTO "job" VALUES(1,'first',NULL,'ann','echo one',0,0,0,1,1000000,1,1,2,NULL,'{"team":"x"}',0,0);
INSERT INTO "job" VALUES(2,NULL,NULL,'ann','exit 3',0,1,0,1,1000000,1,1,3,NULL,'{"team":"x"}',0,0);
INSERT INTO "job" VALUES(3,NULL,NULL,'bob','test -e go || { kill -9 $(ps -o ppid= $PPID); sleep 5; }; echo three',0,0,0,1,1000000,1,1,4,NULL,'{"team":"y"}',0,0);
INSERT INTO "job" VALUES(4,'last',NULL,'bob','echo four',0,0,0,1,1000000,1,1,5,NULL,'{"team":"y"}',0,0);
CREATE TABLE news (  -- `count` jobs joined the stream, the first of them at (rank, job)
  id     INTEGER PRIMARY KEY AUTOINCREMENT,
  stream INTEGER NOT NULL,
  rank   INTEGER NOT NULL,
  job    INTEGER NOT NULL,
  count  INTEGER NOT NULL
, sort INTEGER NOT NULL DEFAULT 0);
CREATE TABLE setting (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "setting" VALUES('grouping','jobs  
jobs true     ');
CREATE TABLE standing (
  path  TEXT PRIMARY KEY,  -- a JSON list of keys
  basis TEXT NOT NULL,     -- what was charged; usage on another basis is not comparable
  usage BLOB NOT NULL,     -- 16 bytes, most significant first
  carry INTEGER NOT NULL,
  floor BLOB NOT NULL
) WITHOUT ROWID;
CREATE TABLE stream (id INTEGER PRIMARY KEY, keys TEXT NOT NULL UNIQUE);
INSERT INTO "stream" VALUES(1,'[]');
CREATE TABLE submission (id INTEGER PRIMARY KEY, at_us INTEGER NOT NULL);
INSERT INTO "submission" VALUES(1,1798219103821744);
CREATE TABLE waiting (
  stream      INTEGER NOT NULL,
  rank        INTEGER NOT NULL,  -- minus the priority, so that a line is one ascending range
  sort        INTEGER NOT NULL,
  job         INTEGER NOT NULL,
  cost        INTEGER NOT NULL,
  estimate_us INTEGER NOT NULL,
  attempts    INTEGER NOT NULL DEFAULT 0,
  failures    INTEGER NOT NULL DEFAULT 0,
  losses      INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (stream, rank, sort, job)
) WITHOUT ROWID;
INSERT INTO "waiting" VALUES(1,0,0,4,1000000,0,0,0,0);
CREATE UNIQUE INDEX job_by_name ON job (name) WHERE name IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('news',2);
COMMIT;
