SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA fairfeed;
CREATE DOMAIN fairfeed.word AS text COLLATE pg_catalog."C";
CREATE FUNCTION fairfeed.keep_seat(bigint) RETURNS void
    LANGUAGE plpgsql
    AS $_$
BEGIN
  PERFORM FROM fairfeed.seat WHERE epoch = $1 FOR SHARE;
  IF NOT FOUND THEN RAISE 'another server has taken over the queue'; END IF;
END $_$;
CREATE FUNCTION fairfeed.submit(payload text DEFAULT NULL::text, command text DEFAULT NULL::text, args text[] DEFAULT NULL::text[], user_name text DEFAULT NULL::text, key text DEFAULT NULL::text, batch text DEFAULT NULL::text, priority bigint DEFAULT NULL::bigint, timeout interval DEFAULT NULL::interval, retries integer DEFAULT NULL::integer, labels jsonb DEFAULT NULL::jsonb, need jsonb DEFAULT NULL::jsonb, at timestamp with time zone DEFAULT NULL::timestamp with time zone, after bigint[] DEFAULT NULL::bigint[], folder text DEFAULT NULL::text, notify boolean DEFAULT true) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'fairfeed', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
#variable_conflict use_column
DECLARE
  whose text := coalesce(nullif(btrim(user_name), ''), session_user);
  who text := 'role ' || session_user;
  work text := coalesce(payload, nullif(command, ''));
  fault text;
  made bigint;
  maker text;
BEGIN
  IF cardinality(args) > 0 AND array_position(args, NULL) IS NULL THEN
    SELECT 'exec ' || string_agg('''' || replace(word, '''', $q$'\''$q$) || '''', ' ' ORDER BY place) INTO work
    FROM unnest(args) WITH ORDINALITY AS words (word, place);
  END IF;
  fault := CASE
    WHEN num_nonnulls(payload, command, args) != 1 OR work IS NULL THEN 'a job has one of payload, command and args'
    WHEN octet_length(work) + octet_length(concat(labels, folder)) > 120000 THEN 'a job has at most 120000 bytes'
    WHEN greatest(octet_length(whose), octet_length(batch), octet_length(key) / 2) > 256
      THEN 'a user_name or a batch has at most 256 bytes, and a key twice that'
    WHEN priority NOT BETWEEN -1000000000000000 AND 1000000000000000 THEN 'priority must be from -1000000000000000 to 1000000000000000'
    WHEN retries NOT BETWEEN 0 AND 1000 THEN 'retries must be from 0 to 1000'
    WHEN extract(epoch FROM timeout) NOT BETWEEN 0 AND 87600 * 3600 THEN 'timeout must be from 0 to 87600 hours'
    WHEN at NOT BETWEEN to_timestamp(0) AND to_timestamp(1e10) THEN 'at must be a time since 1970'
    WHEN cardinality(after) > 1000 THEN 'a job comes after at most 1000 others'
    WHEN jsonb_typeof(labels) != 'object' OR labels @? 'strict $.* ? (@.type() != "string" && @.type() != "number")'
      THEN 'labels must be an object of strings and numbers'
    WHEN jsonb_typeof(need) != 'object' OR octet_length(need::text) > 120000
      OR need @? 'strict $.* ? (@.type() != "number" || @ < 0 || @ > 1e15)'
      THEN 'need must be an object of numbers from 0 to 10^15'
  END;
  IF fault IS NULL AND after IS NOT NULL THEN
    SELECT 'there is no job ' || coalesce(other::text, 'NULL') || ' to come after' INTO fault FROM unnest(submit.after) AS other
    WHERE NOT EXISTS (SELECT FROM job WHERE id = other AND (submitter = who OR pg_has_role(session_user, current_user, 'MEMBER')))
      OR (SELECT last >= other FROM staged WHERE first <= other ORDER BY first DESC LIMIT 1);
  END IF;
  IF fault IS NULL AND EXISTS (SELECT FROM submission) AND NOT EXISTS (SELECT FROM setting WHERE name = 'grouping_number') THEN
    fault := 'this queue belongs to `fairfeed run`; serve it first';
  END IF;
  IF fault IS NOT NULL THEN RAISE invalid_parameter_value USING MESSAGE = 'fairfeed.submit: ' || fault; END IF;
  LOOP
    IF key != '' THEN
      SELECT id, submitter INTO made, maker FROM job WHERE "user" = whose COLLATE "C" AND job.key = submit.key COLLATE "C";
      IF maker = who THEN RETURN made; END IF;
      IF FOUND THEN
        RAISE unique_violation USING MESSAGE = 'fairfeed.submit: someone else has submitted a job of this user with this key';
      END IF;
    END IF;
    INSERT INTO job (id, "user", submitter, command, key, batch, priority, timeout_us, retries, labels, details, submitted_us,
                     stream, sort, cost, estimate_us, submission, file, line)
    VALUES (nextval('job_id'), whose, who, convert_to(work, 'UTF8'), nullif(submit.key, ''), nullif(submit.batch, ''),
            coalesce(submit.priority, 0), coalesce(extract(epoch FROM timeout) * 1e6, 0), coalesce(submit.retries, 0),
            (SELECT jsonb_object_agg(name, value) FROM jsonb_each_text(submit.labels) AS label (name, value)),
            jsonb_strip_nulls(jsonb_build_object(
              'account', '', 'trusted', nullif(pg_has_role(session_user, current_user, 'MEMBER'), false),
              'payload', nullif(payload IS NOT NULL, false), 'folder', folder, 'need', submit.need,
              'at_us', (extract(epoch FROM at) * 1e6)::bigint,
              'after', (SELECT jsonb_agg(DISTINCT other) FROM unnest(submit.after) AS other))),
            extract(epoch FROM clock_timestamp()) * 1e6, 0, 0, 0, 0, 0, 0, 0)
    ON CONFLICT ("user", key) WHERE key IS NOT NULL DO NOTHING RETURNING id INTO made;
    EXIT WHEN FOUND;
  END LOOP;
  INSERT INTO arrival (job) VALUES (made);
  IF notify THEN PERFORM pg_notify('fairfeed_arrival', ''); END IF;
  RETURN made;
END $_$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE fairfeed.arrival (
    job bigint NOT NULL,
    xid bigint DEFAULT ((pg_current_xact_id())::text)::bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
ALTER TABLE ONLY fairfeed.arrival ALTER COLUMN xid SET (n_distinct=-0.1);
CREATE TABLE fairfeed.attempt (
    job bigint NOT NULL,
    number integer NOT NULL,
    verdict smallint NOT NULL,
    ending smallint NOT NULL,
    code integer NOT NULL,
    started_us bigint,
    runtime_us bigint NOT NULL,
    ended_us bigint,
    reason fairfeed.word
);
CREATE SEQUENCE fairfeed.beat
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE fairfeed.stream (
    id bigint NOT NULL,
    keys fairfeed.word NOT NULL,
    "user" fairfeed.word,
    "grouping" bigint,
    need fairfeed.word
);
CREATE TABLE fairfeed.waiting (
    stream bigint NOT NULL,
    rank bigint NOT NULL,
    sort bigint NOT NULL,
    job bigint NOT NULL,
    cost bigint NOT NULL,
    estimate_us bigint NOT NULL,
    attempts integer NOT NULL,
    failures integer NOT NULL,
    losses integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE VIEW fairfeed.busy_stream AS
 SELECT stream.id,
    stream.keys,
    stream."user",
    stream."grouping",
    stream.need
   FROM fairfeed.stream
  WHERE (( SELECT 1
           FROM fairfeed.waiting
          WHERE (waiting.stream = stream.id)
         LIMIT 1) IS NOT NULL);
CREATE TABLE fairfeed.claim (
    job bigint NOT NULL,
    attempts integer NOT NULL,
    failures integer NOT NULL,
    losses integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.dependency (
    after bigint NOT NULL,
    job bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.ended (
    job bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.file (
    id bigint NOT NULL,
    name bytea NOT NULL,
    decimal_mark fairfeed.word NOT NULL
);
ALTER TABLE fairfeed.file ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME fairfeed.file_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE fairfeed.held (
    job bigint NOT NULL,
    until_us bigint NOT NULL,
    blockers integer NOT NULL,
    attempts integer NOT NULL,
    failures integer NOT NULL,
    losses integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.job (
    id bigint NOT NULL,
    timeout_us bigint NOT NULL,
    priority bigint NOT NULL,
    stream bigint NOT NULL,
    sort bigint NOT NULL,
    cost bigint NOT NULL,
    estimate_us bigint NOT NULL,
    submitted_us bigint,
    line bigint NOT NULL,
    submission integer NOT NULL,
    file integer NOT NULL,
    retries integer NOT NULL,
    "user" fairfeed.word NOT NULL,
    submitter fairfeed.word,
    name fairfeed.word,
    alias fairfeed.word,
    key fairfeed.word,
    batch fairfeed.word,
    labels fairfeed.word,
    details fairfeed.word,
    command bytea NOT NULL
);
ALTER TABLE ONLY fairfeed.job ALTER COLUMN "user" SET (n_distinct=-0.1);
ALTER TABLE ONLY fairfeed.job ALTER COLUMN batch SET (n_distinct=-0.1);
CREATE SEQUENCE fairfeed.job_id
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE fairfeed.journal (
    book fairfeed.word NOT NULL,
    id bigint NOT NULL,
    entries bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
ALTER TABLE ONLY fairfeed.journal ALTER COLUMN entries SET STORAGE EXTERNAL;
CREATE TABLE fairfeed.log (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    up_to bigint NOT NULL,
    bytes bytea NOT NULL
);
CREATE TABLE fairfeed.member (
    "user" fairfeed.word NOT NULL,
    share double precision,
    paused integer NOT NULL,
    labels fairfeed.word
);
CREATE TABLE fairfeed.news (
    id bigint NOT NULL,
    stream bigint NOT NULL,
    rank bigint NOT NULL,
    job bigint NOT NULL,
    count bigint NOT NULL,
    sort bigint NOT NULL
);
ALTER TABLE fairfeed.news ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME fairfeed.news_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE fairfeed.queue_version (
    number integer NOT NULL
);
CREATE UNLOGGED TABLE fairfeed.reply (
    sender bigint NOT NULL,
    epoch bigint NOT NULL,
    serial bigint NOT NULL,
    number bigint NOT NULL,
    sent timestamp with time zone DEFAULT now() NOT NULL,
    status integer NOT NULL,
    is_json integer NOT NULL,
    role integer,
    body bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
ALTER TABLE ONLY fairfeed.reply ALTER COLUMN body SET STORAGE EXTERNAL;
CREATE UNLOGGED TABLE fairfeed.request (
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    epoch bigint NOT NULL,
    sender bigint NOT NULL,
    number bigint NOT NULL,
    letter bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
ALTER TABLE ONLY fairfeed.request ALTER COLUMN letter SET STORAGE EXTERNAL;
CREATE TABLE fairfeed.seat (
    epoch bigint NOT NULL,
    use integer NOT NULL,
    is_held boolean NOT NULL,
    holder text NOT NULL
);
CREATE TABLE fairfeed.setting (
    name fairfeed.word NOT NULL,
    value fairfeed.word NOT NULL
);
CREATE TABLE fairfeed.staged (
    first bigint NOT NULL,
    last bigint NOT NULL,
    upload bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.standing (
    path fairfeed.word NOT NULL,
    basis fairfeed.word NOT NULL,
    usage bytea NOT NULL,
    carry bigint NOT NULL,
    floor bytea NOT NULL
);
CREATE TABLE fairfeed.submission (
    id bigint NOT NULL,
    at_us bigint NOT NULL
);
CREATE TABLE fairfeed.tally (
    "user" fairfeed.word NOT NULL,
    staged bigint NOT NULL,
    unfinished bigint NOT NULL,
    done bigint NOT NULL,
    failed bigint NOT NULL,
    cancelled bigint NOT NULL,
    ran bigint NOT NULL,
    service_us bigint NOT NULL
);
CREATE TABLE fairfeed.token (
    id bigint NOT NULL,
    hash bytea NOT NULL,
    role integer NOT NULL,
    "user" fairfeed.word NOT NULL,
    account fairfeed.word NOT NULL,
    any_user integer NOT NULL,
    created_us bigint NOT NULL
);
ALTER TABLE fairfeed.token ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME fairfeed.token_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE fairfeed.upload (
    id bigint NOT NULL,
    submitter fairfeed.word NOT NULL,
    state integer NOT NULL,
    touched_us bigint NOT NULL
);
ALTER TABLE fairfeed.upload ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME fairfeed.upload_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
COPY fairfeed.arrival (job, xid) FROM stdin;
\.
COPY fairfeed.attempt (job, number, verdict, ending, code, started_us, runtime_us, ended_us, reason) FROM stdin;
1	1	1	0	0	1798312825700144	2016	1798312825702192	\N
2	1	0	0	3	1798312825711176	850	1798312825712070	\N
2	2	2	0	3	1798312826714229	1285	1798312826715574	\N
3	1	2	5	0	\N	0	1798312826716032	job 2, which it comes after, did not succeed
4	1	3	5	0	\N	0	1798312825743265	it was cancelled by root
\.
COPY fairfeed.claim (job, attempts, failures, losses) FROM stdin;
\.
COPY fairfeed.dependency (after, job) FROM stdin;
9	14
\.
COPY fairfeed.ended (job) FROM stdin;
\.
COPY fairfeed.file (id, name, decimal_mark) FROM stdin;
\.
COPY fairfeed.held (job, until_us, blockers, attempts, failures, losses) FROM stdin;
5	4102444800000000	0	0	0	0
14	0	1	0	0	0
\.
COPY fairfeed.job (id, timeout_us, priority, stream, sort, cost, estimate_us, submitted_us, line, submission, file, retries, "user", submitter, name, alias, key, batch, labels, details, command) FROM stdin;
1	0	0	1	0	1000000	0	1798312825698952	0	0	0	0	ann	root	\N	\N	once	\N	{"note":"café, \\"quoted\\"","team":"x"}	{"account":"root","folder":"/"}	\\x65786563206563686f202768656c6c6f2c2020776f726c6427
2	3600000000	0	2	0	1000000	0	1798312825710405	0	0	0	1	bob	root	\N	\N	\N	\N	{"team":"x"}	{"account":"root","folder":"/"}	\\x6563686f2022617474656d7074202446414952464545445f415454454d5054223b20657869742033
3	0	0	2	0	1000000	0	1798312825721598	0	0	0	0	bob	root	\N	\N	\N	\N	{"team":"x"}	{"account":"root","after":[2],"folder":"/"}	\\x657865632074727565
4	0	0	3	0	1000000	0	1798312825732454	0	0	0	0	cy	root	\N	\N	\N	\N	{"team":"y"}	{"account":"root","at_us":4102444800000000,"folder":"/"}	\\x657865632074727565
5	0	0	4	0	1000000	0	1798312826733172	0	0	0	0	cy	root	\N	\N	\N	\N	{"team":"y"}	{"account":"root","at_us":4102444800000000,"folder":"/","need":{"gpus":1.0}}	\\x657865632074727565
6	0	0	5	0	1000000	0	1798312826768159	0	0	0	0	ann	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","payload":true}	\\x6131
7	0	0	5	0	1000000	0	1798312826783586	0	0	0	0	ann	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","payload":true}	\\x6132
8	0	0	5	0	1000000	0	1798312826798806	0	0	0	0	ann	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","payload":true}	\\x6133
9	0	0	5	0	1000000	0	1798312826813636	0	0	0	0	ann	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","payload":true}	\\x6134
10	0	5	5	0	1000000	0	1798312826829965	0	0	0	0	ann	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","payload":true}	\\x6130
11	0	0	6	0	1000000	0	1798312826847048	0	0	0	0	bob	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","payload":true}	\\x6231
12	0	0	6	0	1000000	0	1798312826863855	0	0	0	0	bob	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","payload":true}	\\x6232
13	0	0	7	0	1000000	0	1798312826880530	0	0	0	0	cy	root	\N	\N	\N	later	{"team":"y"}	{"account":"root","payload":true}	\\x6331
14	0	0	6	0	1000000	0	1798312826896570	0	0	0	0	bob	root	\N	\N	\N	later	{"team":"x"}	{"account":"root","after":[9],"payload":true}	\\x6233
\.
COPY fairfeed.journal (book, id, entries) FROM stdin;
claim	0	\\x000202000090eaddd2cae3b1060000
claim	1	\\x0202
claim	2	\\x00040200008a9ddfd2cae3b1060000
claim	3	\\x0204
claim	4	\\x0004040200bcd0d9d3cae3b1060000
claim	5	\\x0204
tally	0	\\x06616e6e00020000000000
tally	1	\\x06616e6e000102000002c01f
tally	2	\\x06626f6200020000000000
tally	3	\\x06626f62000000000002a40d
tally	4	\\x06626f6200020000000000
tally	5	\\x04637900020000000000
tally	6	\\x04637900010000020000
tally	7	\\x06626f620001000200028a14
tally	8	\\x06626f6200010002000000
tally	9	\\x04637900020000000000
tally	10	\\x06616e6e00020000000000
tally	11	\\x06616e6e00020000000000
tally	12	\\x06616e6e00020000000000
tally	13	\\x06616e6e00020000000000
tally	14	\\x06616e6e00020000000000
tally	15	\\x06626f6200020000000000
tally	16	\\x06626f6200020000000000
tally	17	\\x04637900020000000000
tally	18	\\x06626f6200020000000000
usage teams\nteams fair_share team jobs users\nusers fair_share user jobs 	0	\\x045b5d2000000000000000000000000000000000002000000000000000000001000000000000000a5b2278225d200000000000000000000100000000000000200000000000000000000080000000000002165b2278222c22616e6e225d200000000000000000000080000000000000200000000000000000000000000000000000
usage teams\nteams fair_share team jobs users\nusers fair_share user jobs 	1	\\x045b5d200000000000000000000000000000000000200000000000000000000200000000000000
usage teams\nteams fair_share team jobs users\nusers fair_share user jobs 	2	\\x045b5d2000000000000000000000000000000000002000000000000000000003000000000000000a5b2278225d200000000000000000000300000000000000200000000000000000000100000000000002165b2278222c22626f62225d200000000000000000000100000000000000200000000000000000000000000000000000
\.
COPY fairfeed.log (job, attempt, up_to, bytes) FROM stdin;
2	1	10	\\x617474656d707420310a
1	1	14	\\x68656c6c6f2c2020776f726c640a
2	2	10	\\x617474656d707420320a
\.
COPY fairfeed.member ("user", share, paused, labels) FROM stdin;
ann	2	0	{"team":"x"}
bob	1	0	{"team":"x"}
cy	1	1	{"team":"y"}
\.
COPY fairfeed.news (id, stream, rank, job, count, sort) FROM stdin;
\.
COPY fairfeed.queue_version (number) FROM stdin;
1
\.
COPY fairfeed.reply (sender, epoch, serial, number, sent, status, is_json, role, body) FROM stdin;
\.
COPY fairfeed.request (xid, epoch, sender, number, letter) FROM stdin;
\.
COPY fairfeed.seat (epoch, use, is_held, holder) FROM stdin;
2	0	f	vm-4948
\.
COPY fairfeed.setting (name, value) FROM stdin;
basis	teams\nteams fair_share team jobs users\nusers fair_share user jobs 
grouping	shared\nteams  \nteams false team  users  \nusers false user    
grouping_number	2
keep_us	315360000000000
max_queued	10000000
open_labels	[]
policy	root = "teams"\nnode.teams = { order = "fair_share", by = "team", burst = 0, each = "users" }\nnode.users = { order = "fair_share", by = "user", burst = 0 }\n
policy_name	p.toml
tallied	
last_job	14
\.
COPY fairfeed.staged (first, last, upload) FROM stdin;
\.
COPY fairfeed.standing (path, basis, usage, carry, floor) FROM stdin;
\.
COPY fairfeed.stream (id, keys, "user", "grouping", need) FROM stdin;
1	["x","ann","ann","Commands=1","2"]	ann	2	{"Commands":1.0}
2	["x","bob","bob","Commands=1","2"]	bob	2	{"Commands":1.0}
3	["y","cy","cy","Commands=1","2"]	cy	2	{"Commands":1.0}
4	["y","cy","cy","gpus=1, Commands=1","2"]	cy	2	{"Commands":1.0,"gpus":1.0}
5	["x","ann","ann","Payloads=1","2"]	ann	2	{"Payloads":1.0}
6	["x","bob","bob","Payloads=1","2"]	bob	2	{"Payloads":1.0}
7	["y","cy","cy","Payloads=1","2"]	cy	2	{"Payloads":1.0}
\.
COPY fairfeed.submission (id, at_us) FROM stdin;
\.
COPY fairfeed.tally ("user", staged, unfinished, done, failed, cancelled, ran, service_us) FROM stdin;
\.
COPY fairfeed.token (id, hash, role, "user", account, any_user, created_us) FROM stdin;
1	\\x2c4c0b8c46dad57449a07f400fa5489528e067939d5b991a9387f5acc45640fb	0	ann		0	1798312825687121
\.
COPY fairfeed.upload (id, submitter, state, touched_us) FROM stdin;
\.
COPY fairfeed.waiting (stream, rank, sort, job, cost, estimate_us, attempts, failures, losses) FROM stdin;
5	-5	0	10	1000000	0	0	0	0
5	0	0	6	1000000	0	0	0	0
5	0	0	7	1000000	0	0	0	0
5	0	0	8	1000000	0	0	0	0
5	0	0	9	1000000	0	0	0	0
6	0	0	11	1000000	0	0	0	0
6	0	0	12	1000000	0	0	0	0
7	0	0	13	1000000	0	0	0	0
\.
SELECT pg_catalog.setval('fairfeed.beat', 1798313324957, true);
SELECT pg_catalog.setval('fairfeed.file_id_seq', 1, false);
SELECT pg_catalog.setval('fairfeed.job_id', 14, true);
SELECT pg_catalog.setval('fairfeed.news_id_seq', 1, false);
SELECT pg_catalog.setval('fairfeed.token_id_seq', 1, true);
SELECT pg_catalog.setval('fairfeed.upload_id_seq', 1, false);
ALTER TABLE ONLY fairfeed.arrival
    ADD CONSTRAINT arrival_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.attempt
    ADD CONSTRAINT attempt_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY fairfeed.claim
    ADD CONSTRAINT claim_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.dependency
    ADD CONSTRAINT dependency_pkey PRIMARY KEY (after, job);
ALTER TABLE ONLY fairfeed.ended
    ADD CONSTRAINT ended_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.file
    ADD CONSTRAINT file_name_key UNIQUE (name);
ALTER TABLE ONLY fairfeed.file
    ADD CONSTRAINT file_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.held
    ADD CONSTRAINT held_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (book, id);
ALTER TABLE ONLY fairfeed.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (job, attempt, up_to);
ALTER TABLE ONLY fairfeed.member
    ADD CONSTRAINT member_pkey PRIMARY KEY ("user");
ALTER TABLE ONLY fairfeed.news
    ADD CONSTRAINT news_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.reply
    ADD CONSTRAINT reply_pkey PRIMARY KEY (sender, epoch, serial);
ALTER TABLE ONLY fairfeed.setting
    ADD CONSTRAINT setting_pkey PRIMARY KEY (name);
ALTER TABLE ONLY fairfeed.staged
    ADD CONSTRAINT staged_pkey PRIMARY KEY (first);
ALTER TABLE ONLY fairfeed.stream
    ADD CONSTRAINT stream_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.submission
    ADD CONSTRAINT submission_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.tally
    ADD CONSTRAINT tally_pkey PRIMARY KEY ("user");
ALTER TABLE ONLY fairfeed.token
    ADD CONSTRAINT token_hash_key UNIQUE (hash);
ALTER TABLE ONLY fairfeed.token
    ADD CONSTRAINT token_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.upload
    ADD CONSTRAINT upload_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.waiting
    ADD CONSTRAINT waiting_pkey PRIMARY KEY (stream, rank, sort, job);
CREATE INDEX arrival_by_xid ON fairfeed.arrival USING btree (xid, job);
CREATE INDEX held_by_time ON fairfeed.held USING btree (until_us) WHERE (blockers = 0);
CREATE INDEX job_by_batch ON fairfeed.job USING btree (batch, id) WHERE (batch IS NOT NULL);
CREATE UNIQUE INDEX job_by_key ON fairfeed.job USING btree ("user", key) WHERE (key IS NOT NULL);
CREATE UNIQUE INDEX job_by_name ON fairfeed.job USING btree (name) WHERE (name IS NOT NULL);
CREATE INDEX job_by_user ON fairfeed.job USING btree ("user", id);
CREATE INDEX request_by_xid ON fairfeed.request USING btree (xid);
CREATE INDEX standing_by_path ON fairfeed.standing USING spgist (path);
CREATE INDEX stream_by_keys ON fairfeed.stream USING spgist (keys);
CREATE INDEX stream_by_user ON fairfeed.stream USING btree ("user");
REVOKE ALL ON FUNCTION fairfeed.submit(payload text, command text, args text[], user_name text, key text, batch text, priority bigint, timeout interval, retries integer, labels jsonb, need jsonb, at timestamp with time zone, after bigint[], folder text, notify boolean) FROM PUBLIC;
