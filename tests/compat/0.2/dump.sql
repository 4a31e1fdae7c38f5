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
CREATE FUNCTION fairfeed.submit(payload text DEFAULT NULL::text, command text DEFAULT NULL::text, args text[] DEFAULT NULL::text[], user_name text DEFAULT NULL::text, key text DEFAULT NULL::text, batch text DEFAULT NULL::text, priority bigint DEFAULT NULL::bigint, timeout interval DEFAULT NULL::interval, retries integer DEFAULT NULL::integer, labels jsonb DEFAULT NULL::jsonb, need jsonb DEFAULT NULL::jsonb, at timestamp with time zone DEFAULT NULL::timestamp with time zone, after bigint[] DEFAULT NULL::bigint[], folder text DEFAULT NULL::text, notify boolean DEFAULT true, handler text DEFAULT NULL::text, unique_key text DEFAULT NULL::text, debounce interval DEFAULT NULL::interval, sequence text DEFAULT NULL::text, backoff interval DEFAULT NULL::interval, max_backoff interval DEFAULT NULL::interval, jitter double precision DEFAULT NULL::double precision, grace interval DEFAULT NULL::interval, preemptible boolean DEFAULT NULL::boolean, after_any bigint[] DEFAULT NULL::bigint[], after_batch text[] DEFAULT NULL::text[], after_any_batch text[] DEFAULT NULL::text[], max_running integer DEFAULT NULL::integer, requeue_on integer DEFAULT NULL::integer, env jsonb DEFAULT NULL::jsonb, output text DEFAULT NULL::text) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'fairfeed', 'pg_temp'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $_$
#variable_conflict use_column
DECLARE
  own_role text := 'role ' || session_user;
  application text := (SELECT value FROM setting WHERE name = own_role COLLATE "C");
  who text := coalesce(application, own_role);
  whose text := coalesce(nullif(btrim(user_name), ''), application, session_user);
  awaited bigint[] := after || after_any;
  batches text[] := after_batch || after_any_batch;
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
    WHEN octet_length(work) + octet_length(concat(labels, folder, env, output)) > 120000 THEN 'a job has at most 120000 bytes'
    WHEN greatest(octet_length(folder), octet_length(output)) > 4096 THEN 'a folder has at most 4096 bytes, and so has an output'
    WHEN greatest(octet_length(whose), octet_length(batch), octet_length(key) / 2) > 256
      THEN 'a user_name or a batch has at most 256 bytes, and a key twice that'
    WHEN greatest(octet_length(handler) * 2, octet_length(unique_key), octet_length(sequence)) > 2 * 256
      THEN 'a handler has at most 256 bytes, and a unique_key or a sequence twice that'
    WHEN handler != '' AND payload IS NULL THEN 'handler is for payloads, and not for commands'
    WHEN (env != '{}' OR output != '') AND payload IS NOT NULL THEN 'env and output are for commands, and not for payloads'
    WHEN debounce > '0' AND coalesce(unique_key, '') = '' THEN 'debounce needs a unique_key'
    WHEN least(debounce, backoff, max_backoff) < '0' OR extract(epoch FROM greatest(debounce, backoff, max_backoff)) > 87600 * 3600
      THEN 'debounce, backoff and max_backoff must be from 0 to 87600 hours'
    WHEN jitter NOT BETWEEN 0 AND 1 THEN 'jitter must be from 0 to 1'
    WHEN extract(epoch FROM grace) NOT BETWEEN 0 AND 1 * 3600 THEN 'grace must be from 0 to 1 hour'
    WHEN requeue_on NOT BETWEEN -64 AND 255 THEN 'requeue_on must be from -64 to 255'
    WHEN max_running NOT BETWEEN 1 AND 10000000 THEN 'max_running must be from 1 to 10000000'
    WHEN max_running > 0 AND (coalesce(batch, '') = '' OR sequence != '') THEN 'max_running needs a batch, and cannot go with a sequence'
    WHEN jsonb_typeof(env) != 'object' OR env @? 'strict $.* ? (@.type() != "string")' THEN 'env must be an object of strings'
    WHEN priority NOT BETWEEN -1000000000000000 AND 1000000000000000 THEN 'priority must be from -1000000000000000 to 1000000000000000'
    WHEN retries NOT BETWEEN 0 AND 1000 THEN 'retries must be from 0 to 1000'
    WHEN extract(epoch FROM timeout) NOT BETWEEN 0 AND 87600 * 3600 THEN 'timeout must be from 0 to 87600 hours'
    WHEN at NOT BETWEEN to_timestamp(0) AND to_timestamp(1e10) THEN 'at must be a time since 1970'
    WHEN cardinality(awaited) > 1000 THEN 'a job comes after at most 1000 others'
    WHEN greatest(cardinality(after_batch), cardinality(after_any_batch)) > 32 THEN 'a job comes after at most 32 batches'
    WHEN jsonb_typeof(labels) != 'object' OR labels @? 'strict $.* ? (@.type() != "string" && @.type() != "number")'
      THEN 'labels must be an object of strings and numbers'
    WHEN jsonb_typeof(need) != 'object' OR octet_length(need::text) > 120000
      OR need @? 'strict $.* ? (@.type() != "number" || @ < 0 || @ > 1e15)'
      THEN 'need must be an object of numbers from 0 to 10^15'
  END;
  IF fault IS NULL AND awaited IS NOT NULL THEN
    SELECT 'there is no job ' || coalesce(other::text, 'NULL') || ' to come after' INTO fault FROM unnest(awaited) AS other
    WHERE NOT EXISTS (SELECT FROM job WHERE id = other AND (submitter IN (who, own_role) OR pg_has_role(session_user, current_user, 'MEMBER')))
      OR (SELECT last >= other FROM staged WHERE first <= other ORDER BY first DESC LIMIT 1);
  END IF;
  IF fault IS NULL AND batches IS NOT NULL THEN
    SELECT 'you have submitted no job in the batch ' || quote_nullable(other) INTO fault FROM unnest(batches) AS other
    WHERE NOT EXISTS (SELECT FROM job WHERE job.batch = other COLLATE "C" AND submitter = who);
  END IF;
  IF fault IS NULL AND EXISTS (SELECT FROM submission) AND NOT EXISTS (SELECT FROM setting WHERE name = 'grouping_number') THEN
    fault := 'this queue belongs to `fairfeed run`; serve it first';
  END IF;
  IF fault IS NOT NULL THEN RAISE invalid_parameter_value USING MESSAGE = 'fairfeed.submit: ' || fault; END IF;
  IF debounce > '0' AND coalesce(sequence, '') = '' AND max_running IS NULL THEN sequence := 'debounce ' || unique_key; END IF;
  LOOP
    IF key != '' THEN
      SELECT id, submitter INTO made, maker FROM job WHERE "user" = whose COLLATE "C" AND job.key = submit.key COLLATE "C";
      IF maker IN (who, own_role) THEN RETURN made; END IF;
      IF FOUND THEN
        RAISE unique_violation USING MESSAGE = 'fairfeed.submit: someone else has submitted a job of this user with this key',
          HINT = 'If that was your own token, join the two with `fairfeed token create --db-role`.';
      END IF;
    END IF;
    -- Of two transactions that do not see each other, the server cancels the later one's job.
    IF unique_key != '' AND coalesce(debounce, '0') = '0' THEN
      SELECT job INTO made FROM live_key
      WHERE "user" = whose COLLATE "C" AND name = unique_key COLLATE "C" AND submitter = who COLLATE "C"
        AND (place = 0 OR EXISTS (SELECT FROM arrival WHERE arrival.job = live_key.job)) ORDER BY place LIMIT 1;
      IF FOUND THEN RETURN made; END IF;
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
              'after', (SELECT jsonb_agg(DISTINCT other) FROM unnest(awaited) AS other),
              'after_any', (SELECT jsonb_agg(DISTINCT other) FROM unnest(after_any) AS other WHERE other != ALL (coalesce(submit.after, '{}'))),
              'after_batch', (SELECT jsonb_agg(other) FROM unnest(after_batch) AS other),
              'after_any_batch', (SELECT jsonb_agg(other) FROM unnest(after_any_batch) AS other), 'max_running', max_running,
              'handler', nullif(submit.handler, ''), 'unique_key', nullif(unique_key, ''), 'sequence', nullif(submit.sequence, ''),
              'debounce_us', (extract(epoch FROM debounce) * 1e6)::bigint, 'backoff_us', (extract(epoch FROM backoff) * 1e6)::bigint,
              'max_backoff_us', (extract(epoch FROM max_backoff) * 1e6)::bigint, 'jitter', jitter,
              'grace_us', (extract(epoch FROM grace) * 1e6)::bigint, 'preemptible', nullif(preemptible, false),
              'requeue_on', requeue_on, 'env', env, 'output', output)),
            extract(epoch FROM clock_timestamp()) * 1e6, 0, 0, 0, 0, 0, 0, 0)
    ON CONFLICT ("user", key) WHERE key IS NOT NULL DO NOTHING RETURNING id INTO made;
    EXIT WHEN FOUND;
  END LOOP;
  INSERT INTO arrival (job) VALUES (made);
  IF unique_key != '' THEN INSERT INTO live_key VALUES (made, who, whose, unique_key, made); END IF;
  IF submit.sequence != '' THEN INSERT INTO live_key VALUES (made, '', whose, submit.sequence, made); END IF;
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
    reason fairfeed.word,
    cpu_us bigint,
    peak_memory bigint
);
CREATE TABLE fairfeed.barrier (
    id bigint NOT NULL,
    kind integer NOT NULL,
    submitter fairfeed.word NOT NULL,
    batch fairfeed.word NOT NULL,
    bound bigint NOT NULL,
    state integer NOT NULL,
    is_due integer NOT NULL,
    passed bigint NOT NULL,
    worst integer NOT NULL,
    running bigint NOT NULL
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
    losses integer NOT NULL,
    kind bigint DEFAULT 0 NOT NULL,
    timeout_us bigint DEFAULT 0 NOT NULL,
    since_us bigint DEFAULT 0 NOT NULL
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
CREATE TABLE fairfeed.casualty (
    job bigint NOT NULL,
    cause bigint NOT NULL
);
CREATE TABLE fairfeed.claim (
    job bigint NOT NULL,
    attempts integer NOT NULL,
    failures integer NOT NULL,
    losses integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.daily_usage (
    day bigint NOT NULL,
    "user" fairfeed.word NOT NULL,
    team fairfeed.word NOT NULL,
    batch fairfeed.word NOT NULL,
    jobs bigint NOT NULL,
    waited double precision NOT NULL,
    longest_wait double precision NOT NULL,
    ran double precision NOT NULL,
    gpus double precision NOT NULL,
    cpus double precision NOT NULL,
    cpu_time double precision NOT NULL
);
CREATE TABLE fairfeed.dependency (
    after bigint NOT NULL,
    job bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.ended (
    job bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE fairfeed.environment (
    id bigint NOT NULL,
    jobs bigint NOT NULL,
    json fairfeed.word NOT NULL
);
CREATE TABLE fairfeed.event (
    last bigint NOT NULL,
    count bigint NOT NULL,
    at_us bigint NOT NULL,
    entries bytea NOT NULL
);
ALTER TABLE ONLY fairfeed.event ALTER COLUMN entries SET STORAGE EXTERNAL;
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
    losses integer NOT NULL,
    stream bigint DEFAULT 0 NOT NULL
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
CREATE TABLE fairfeed.live_key (
    job bigint NOT NULL,
    submitter fairfeed.word NOT NULL,
    "user" fairfeed.word NOT NULL,
    name fairfeed.word NOT NULL,
    place bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE VIEW fairfeed.live_stream AS
 SELECT stream.id,
    stream.keys,
    stream."user",
    stream."grouping",
    stream.need
   FROM fairfeed.stream
  WHERE (COALESCE(( SELECT 1
           FROM fairfeed.waiting
          WHERE (waiting.stream = stream.id)
         LIMIT 1), ( SELECT 1
           FROM fairfeed.held
          WHERE (held.stream = stream.id)
          ORDER BY held.stream
         LIMIT 1)) IS NOT NULL);
CREATE TABLE fairfeed.log (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    up_to bigint NOT NULL,
    bytes bytea NOT NULL
);
CREATE TABLE fairfeed.machine (
    id bigint NOT NULL,
    worker bigint NOT NULL,
    has fairfeed.word NOT NULL,
    slots bigint NOT NULL,
    from_us bigint NOT NULL,
    until_us bigint
);
CREATE TABLE fairfeed.member (
    "user" fairfeed.word NOT NULL,
    share double precision,
    paused integer NOT NULL,
    labels fairfeed.word
);
CREATE TABLE fairfeed.member_details (
    "user" fairfeed.word NOT NULL,
    json fairfeed.word NOT NULL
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
ALTER TABLE ONLY fairfeed.queue_version REPLICA IDENTITY FULL;
CREATE TABLE fairfeed.receipt (
    period bigint NOT NULL,
    name bytea NOT NULL,
    reply fairfeed.word NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_threshold='500', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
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
CREATE TABLE fairfeed.result (
    job bigint NOT NULL,
    attempt integer NOT NULL,
    start bigint NOT NULL,
    bytes bytea NOT NULL
);
CREATE TABLE fairfeed.retried_cause (
    job bigint NOT NULL
);
CREATE TABLE fairfeed.schedule (
    submitter fairfeed.word NOT NULL,
    name fairfeed.word NOT NULL,
    next_us bigint NOT NULL,
    last_job bigint NOT NULL,
    note fairfeed.word NOT NULL,
    definition fairfeed.word NOT NULL
);
CREATE TABLE fairfeed.seat (
    epoch bigint NOT NULL,
    use integer NOT NULL,
    is_held boolean NOT NULL,
    holder text NOT NULL
);
ALTER TABLE ONLY fairfeed.seat REPLICA IDENTITY FULL;
CREATE TABLE fairfeed.setting (
    name fairfeed.word NOT NULL,
    value fairfeed.word NOT NULL
);
CREATE TABLE fairfeed.spending (
    budget fairfeed.word NOT NULL,
    marks bytea NOT NULL
);
ALTER TABLE ONLY fairfeed.spending REPLICA IDENTITY FULL;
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
ALTER TABLE ONLY fairfeed.standing REPLICA IDENTITY FULL;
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
COPY fairfeed.attempt (job, number, verdict, ending, code, started_us, runtime_us, ended_us, reason, cpu_us, peak_memory) FROM stdin;
1	1	1	0	0	1798806938294368	1218	1798806938295673	\N	694	4595712
2	1	1	0	0	1798806938314825	23457	1798806938338282	\N	\N	\N
\.
COPY fairfeed.barrier (id, kind, submitter, batch, bound, state, is_due, passed, worst, running) FROM stdin;
-3	1	root	sweep	9	1	0	0	4	0
-2	2	root	sweep	1	1	0	0	4	1
-1	0	root	notes	6	1	0	0	4	0
\.
COPY fairfeed.casualty (job, cause) FROM stdin;
\.
COPY fairfeed.claim (job, attempts, failures, losses) FROM stdin;
\.
COPY fairfeed.daily_usage (day, "user", team, batch, jobs, waited, longest_wait, ran, gpus, cpus, cpu_time) FROM stdin;
\.
COPY fairfeed.dependency (after, job) FROM stdin;
-3	10
-2	8
-2	9
-1	7
-1	8
-1	9
3	-1
3	4
3	5
3	6
7	-3
7	-2
\.
COPY fairfeed.ended (job) FROM stdin;
\.
COPY fairfeed.environment (id, jobs, json) FROM stdin;
18350807096293439	1	{"variables":{"COLOUR":"red","FAIRFEED_QUEUE":"shared","PATH":"/usr/bin:/bin","PYTHONUNBUFFERED":"1","SHADE":"dark"},"umask":18}
95534473647969507	4	{"variables":{"COLOUR":"red","FAIRFEED_QUEUE":"shared","PATH":"/usr/bin:/bin","PYTHONUNBUFFERED":"1"},"umask":18}
\.
COPY fairfeed.event (last, count, at_us, entries) FROM stdin;
2	2	1798806938293081	\\x024206616e6e00d20800
3	1	1798806938295673	\\x02e60a06616e6e8413
4	1	1798806938303102	\\x044206626f62
5	1	1798806938314825	\\x04d008
6	1	1798806938338282	\\x04e60a06626f62c2ee02
7	1	1798806938347609	\\x064206616e6e
8	1	1798806938351535	\\x083206626f62
9	1	1798806938355347	\\x0a3206626f62
10	1	1798806938358946	\\x0c3206626f62
13	3	1798806938362648	\\x0e3204637902300230
14	1	1798806938366942	\\x143206616e6e
\.
COPY fairfeed.file (id, name, decimal_mark) FROM stdin;
\.
COPY fairfeed.held (job, until_us, blockers, attempts, failures, losses, stream) FROM stdin;
4	0	1	0	0	0	4
5	0	1	0	0	0	4
6	0	1	0	0	0	4
7	0	1	0	0	0	5
8	0	2	0	0	0	5
9	0	2	0	0	0	5
10	0	1	0	0	0	6
\.
COPY fairfeed.job (id, timeout_us, priority, stream, sort, cost, estimate_us, submitted_us, line, submission, file, retries, "user", submitter, name, alias, key, batch, labels, details, command) FROM stdin;
1	0	0	1	0	1000000	0	1798806938293081	0	0	0	0	ann	root	\N	\N	\N	\N	\N	{"account":"root","folder":"/","need":{"gpus":1.0},"grace_us":5000000,"preemptible":true,"environment":95534473647969507}	\\x6563686f20636166c3a92024434f4c4f5552
2	0	0	2	0	1000000	0	1798806938303102	0	0	0	0	bob	root	\N	\N	\N	\N	{"plan":"free"}	{"account":"root","payload":true,"handler":"add"}	\\x5b312c20325d
3	0	0	3	0	1000000	0	1798806938347609	0	0	0	0	ann	root	\N	\N	\N	notes	\N	{"account":"root","payload":true,"handler":"note","unique_key":"once"}	\\x61
4	0	0	4	0	1000000	0	1798806938351535	0	0	0	0	bob	root	\N	\N	\N	notes	{"plan":"free"}	{"account":"root","payload":true,"after":[3],"handler":"note","sequence":"s","backoff_us":1000000}	\\x6231
5	0	0	4	0	1000000	0	1798806938355347	0	0	0	0	bob	root	\N	\N	\N	notes	{"plan":"free"}	{"account":"root","payload":true,"after":[3],"handler":"note","sequence":"s","backoff_us":1000000}	\\x6232
6	0	0	4	0	1000000	0	1798806938358946	0	0	0	0	bob	root	\N	\N	\N	notes	{"plan":"free"}	{"account":"root","payload":true,"after":[3],"handler":"note","sequence":"s","backoff_us":1000000}	\\x6233
7	0	0	5	0	1000000	0	1798806938362648	0	0	0	0	cy	root	\N	\N	\N	sweep	\N	{"account":"root","folder":"/","after":[-2,-1],"environment":95534473647969507,"env":{"FAIRFEED_ARRAY_INDEX":"0"},"after_batch":["notes"],"max_running":1}	\\x657865632074727565
8	0	0	5	0	1000000	0	1798806938362648	0	0	0	0	cy	root	\N	\N	\N	sweep	\N	{"account":"root","folder":"/","after":[-2,-1],"environment":95534473647969507,"env":{"FAIRFEED_ARRAY_INDEX":"1"},"after_batch":["notes"],"max_running":1}	\\x657865632074727565
9	0	0	5	0	1000000	0	1798806938362648	0	0	0	0	cy	root	\N	\N	\N	sweep	\N	{"account":"root","folder":"/","after":[-2,-1],"environment":95534473647969507,"env":{"FAIRFEED_ARRAY_INDEX":"2"},"after_batch":["notes"],"max_running":1}	\\x657865632074727565
10	0	0	6	0	1000000	0	1798806938366942	0	0	0	0	ann	root	\N	\N	\N	last	\N	{"account":"root","folder":"/","after":[-3],"environment":18350807096293439,"after_any":[-3],"after_any_batch":["sweep"]}	\\x6563686f202453484144452024434f4c4f5552
\.
COPY fairfeed.journal (book, id, entries) FROM stdin;
claim	0	\\x0002020000b2cd9c89ac80b2060084027b2263616c6c6572223a22222c226e616d65223a2274686520736572766572222c22616c696173223a22626f78222c226c656e6774685f7573223a302c22706f6c6c223a302c22746f6b656e223a22222c2274696d656f75745f7573223a3334353630303030303030302c2264657669636573223a7b2267707573223a5b305d7d7d
claim	1	\\x0202
claim	2	\\x000402000092a19f89ac80b206168602746f6b656e2032222c226e616d65223a2277222c22616c696173223a22666172222c226c656e6774685f7573223a33303030303030302c22706f6c6c223a302c22746f6b656e223a22322d623636383862356237646333376465222c2274696d656f75745f7573223a3334353630303030303030302c2264657669636573223a7b7d7d
claim	3	\\x0204
usage work	0	\\x045b5d2000000000000000000000000000000000002000000000000000000000000000000000000e5b22616e6e225d3e00000000000000000000000000000000808080808080ffe479fe83f2d40f00808a50200000000000000000000000000000000000
usage work	1	\\x045b5d200000000000000000000000000000000000200000000000000000000004b3c925785e000e5b22616e6e225d40000000000000000000000077bbf93ff29c94c3aab1aafad37efe83f2d40f841380fe2c2000000000000000000000000000000000000e5b22626f62225d420000000000000000000004fbd8be7296dcdd97f793c782887fded7f4d40fc2ee0280b48b01200000000000000000000000000000000000
\.
COPY fairfeed.live_key (job, submitter, "user", name, place) FROM stdin;
3	root	ann	once	0
4		bob	s	4
5		bob	s	5
6		bob	s	6
\.
COPY fairfeed.log (job, attempt, up_to, bytes) FROM stdin;
1	1	10	\\x636166c3a9207265640a
\.
COPY fairfeed.machine (id, worker, has, slots, from_us, until_us) FROM stdin;
1	8635863652925337090	{"Commands":1e+15,"Guests":1e+15,"cpus":2.0,"gpus":2.0,"memory":25273536512.0}	1	1798806938185745	1798806938373734
2	4405808435463509864	{"Payloads":1e+15}	1	1798806938314825	1798806938373734
\.
COPY fairfeed.member ("user", share, paused, labels) FROM stdin;
bob	2	0	{"plan":"free"}
\.
COPY fairfeed.member_details ("user", json) FROM stdin;
bob	{"max_running":1,"rate":"1000/s","relabelled":{}}
\.
COPY fairfeed.news (id, stream, rank, job, count, sort) FROM stdin;
\.
COPY fairfeed.queue_version (number) FROM stdin;
7
\.
COPY fairfeed.receipt (period, name, reply) FROM stdin;
2998011	\\x323765366666646263356439316138306234656431313631302d311d68b56519e852ae662524547976f406	{"added":3,"ids":[7,8,9]}\n
2998011	\\x326336356531356164613338623230663263626131313631312d31880d093f9e03c6f1a0673b8eaba0431e	{"added":1,"ids":[10]}\n
2998011	\\x326662333131383763643932633961643132333531313630392d310833dd8e5e52d476a6e0349c08d87471	{"added":1,"ids":[6]}\n
2998011	\\x353732396237646639303564643330373262323031313630362d310398ed6d59372395476de6e7f265566d	{"added":1,"ids":[3]}\n
2998011	\\x373436616337343462303531613361326463313831313539372d31fde5e23bb9305b53a9cf5fbed6c4e421	{"added":1,"ids":[1]}\n
2998011	\\x393237613836663562386231383065366138363031313630382d31ed7428c3a05eaca3834c906e3806f6cd	{"added":1,"ids":[5]}\n
2998011	\\x613330323433353332623534616162656164626631313539392d31075dd20b0eed610df4cd9a8ecfe8a6ea	{"added":1,"ids":[2]}\n
2998011	\\x656232393739646663313865336664353730313431313630372d31f4ce4ae69400fa652c70228294117cd8	{"added":1,"ids":[4]}\n
\.
COPY fairfeed.reply (sender, epoch, serial, number, sent, status, is_json, role, body) FROM stdin;
\.
COPY fairfeed.request (xid, epoch, sender, number, letter) FROM stdin;
\.
COPY fairfeed.result (job, attempt, start, bytes) FROM stdin;
2	1	0	\\x33
\.
COPY fairfeed.retried_cause (job) FROM stdin;
\.
COPY fairfeed.schedule (submitter, name, next_us, last_job, note, definition) FROM stdin;
root	leap	1835402400000000	0		{"caller":{"account":"root","any_user":false,"has_tables":false,"id":"account root","role":2},"cron":"0 3 29 2 *","environment":null,"job":{"batch":"leap","command":"exec true","folder":"/","user":"cy"},"zone":"Europe/Paris"}
\.
COPY fairfeed.seat (epoch, use, is_held, holder) FROM stdin;
24	0	f	vm-11717
\.
COPY fairfeed.setting (name, value) FROM stdin;
basis	work
grouping	shared by handler\nusers  estimate learns\nuser true     gpus=1 lends for 3 stops up to 345600000000\nusers false user  user  
grouping_number	2
keep_us	2592000000000
max_queued	10000000
open_labels	[]
paused_handlers	["note"]
policy	# The settings that release 0.2 added.\nroot = "users"\npreemption = { min_runtime = "1m", min_runtime_wide = "1h", min_wait = "10s", max_stops = 3, max_lost = 0.5, restart_cost = "1m" }\n\n[node.users]\norder = "fair_share"\nby = "user"\ncharge = "work"\nhalf_life = "7d"\nsize_weight = 0.5\naging = "1d"\nlearn_runtimes = true\nbackfill = "easy"\neach = "user"\n\n[node.user]\nlimit = { gpus = 2 }\nborrow = true\nmax_runtime = "4d"\nbudget = { gpus = "500h", per = "30d" }\n
policy_name	policy.toml
tallied	0
last_job	10
\.
COPY fairfeed.spending (budget, marks) FROM stdin;
["ann","gpus"]	\\xb2cd9c89ac80b20600f4f59c89ac80b20602ceb9a689ac80b20602
\.
COPY fairfeed.staged (first, last, upload) FROM stdin;
\.
COPY fairfeed.standing (path, basis, usage, carry, floor) FROM stdin;
\.
COPY fairfeed.stream (id, keys, "user", "grouping", need) FROM stdin;
1	["ann","1","borrows","39","ann","gpus=1, Commands=1","2"]	ann	2	{"Commands":1.0,"gpus":1.0}
2	["bob","0","","39","bob","Payloads=1, Handler add=1","2"]	bob	2	{"Handler add":1.0,"Payloads":1.0}
3	["ann","0","","39","ann","Payloads=1, Handler note=1","2"]	ann	2	{"Handler note":1.0,"Payloads":1.0}
4	["bob","0","","39","bob","Payloads=1, Handler note=1","2"]	bob	2	{"Handler note":1.0,"Payloads":1.0}
5	["cy","0","","39","cy","Commands=1","2"]	cy	2	{"Commands":1.0}
6	["ann","0","","39","ann","Commands=1","2"]	ann	2	{"Commands":1.0}
\.
COPY fairfeed.submission (id, at_us) FROM stdin;
\.
COPY fairfeed.tally ("user", staged, unfinished, done, failed, cancelled, ran, service_us) FROM stdin;
\.
COPY fairfeed.token (id, hash, role, "user", account, any_user, created_us) FROM stdin;
1	\\x9b5cddac14e8ea92b0ef8ea27355967a24535697fff2f4c3a51b0cd7f8b15591	0	app		1	1798806938283901
2	\\x6e62739dd5ff54e8774bf4265146ea5f662bd23436a387e7747168ab269028e0	1	w		0	1798806938289027
\.
COPY fairfeed.upload (id, submitter, state, touched_us) FROM stdin;
\.
COPY fairfeed.waiting (stream, rank, sort, job, cost, estimate_us, attempts, failures, losses, kind, timeout_us, since_us) FROM stdin;
3	0	0	3	1000000	0	0	0	0	1800659095	345600000000	1798806938347609
\.
SELECT pg_catalog.setval('fairfeed.beat', 1798806939898, true);
SELECT pg_catalog.setval('fairfeed.file_id_seq', 1, false);
SELECT pg_catalog.setval('fairfeed.job_id', 10, true);
SELECT pg_catalog.setval('fairfeed.news_id_seq', 1, false);
SELECT pg_catalog.setval('fairfeed.token_id_seq', 2, true);
SELECT pg_catalog.setval('fairfeed.upload_id_seq', 1, false);
ALTER TABLE ONLY fairfeed.arrival
    ADD CONSTRAINT arrival_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.attempt
    ADD CONSTRAINT attempt_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY fairfeed.barrier
    ADD CONSTRAINT barrier_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.casualty
    ADD CONSTRAINT casualty_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.claim
    ADD CONSTRAINT claim_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.daily_usage
    ADD CONSTRAINT daily_usage_pkey PRIMARY KEY (day, "user", team, batch);
ALTER TABLE ONLY fairfeed.dependency
    ADD CONSTRAINT dependency_pkey PRIMARY KEY (after, job);
ALTER TABLE ONLY fairfeed.ended
    ADD CONSTRAINT ended_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.environment
    ADD CONSTRAINT environment_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.event
    ADD CONSTRAINT event_pkey PRIMARY KEY (last);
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
ALTER TABLE ONLY fairfeed.live_key
    ADD CONSTRAINT live_key_pkey PRIMARY KEY (job, submitter);
ALTER TABLE ONLY fairfeed.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (job, attempt, up_to);
ALTER TABLE ONLY fairfeed.machine
    ADD CONSTRAINT machine_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.member_details
    ADD CONSTRAINT member_details_pkey PRIMARY KEY ("user");
ALTER TABLE ONLY fairfeed.member
    ADD CONSTRAINT member_pkey PRIMARY KEY ("user");
ALTER TABLE ONLY fairfeed.news
    ADD CONSTRAINT news_pkey PRIMARY KEY (id);
ALTER TABLE ONLY fairfeed.receipt
    ADD CONSTRAINT receipt_pkey PRIMARY KEY (period, name);
ALTER TABLE ONLY fairfeed.reply
    ADD CONSTRAINT reply_pkey PRIMARY KEY (sender, epoch, serial);
ALTER TABLE ONLY fairfeed.result
    ADD CONSTRAINT result_pkey PRIMARY KEY (job, attempt, start);
ALTER TABLE ONLY fairfeed.retried_cause
    ADD CONSTRAINT retried_cause_pkey PRIMARY KEY (job);
ALTER TABLE ONLY fairfeed.schedule
    ADD CONSTRAINT schedule_pkey PRIMARY KEY (submitter, name);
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
CREATE INDEX barrier_by_batch ON fairfeed.barrier USING btree (batch, bound);
CREATE INDEX barrier_due ON fairfeed.barrier USING btree (id) WHERE (is_due = 1);
CREATE INDEX casualty_by_cause ON fairfeed.casualty USING btree (cause, job);
CREATE INDEX failure_by_time ON fairfeed.attempt USING btree (ended_us) WHERE (verdict = 2);
CREATE INDEX held_by_stream ON fairfeed.held USING btree (stream);
CREATE INDEX held_by_time ON fairfeed.held USING btree (until_us) WHERE (blockers = 0);
CREATE INDEX job_by_batch ON fairfeed.job USING btree (batch, id) WHERE (batch IS NOT NULL);
CREATE UNIQUE INDEX job_by_key ON fairfeed.job USING btree ("user", key) WHERE (key IS NOT NULL);
CREATE UNIQUE INDEX job_by_name ON fairfeed.job USING btree (name) WHERE (name IS NOT NULL);
CREATE INDEX job_by_user ON fairfeed.job USING btree ("user", id);
CREATE INDEX live_key_by_name ON fairfeed.live_key USING btree ("user", name, submitter, place);
CREATE INDEX request_by_xid ON fairfeed.request USING btree (xid);
CREATE INDEX spending_by_budget ON fairfeed.spending USING spgist (budget);
CREATE INDEX standing_by_path ON fairfeed.standing USING spgist (path);
CREATE INDEX stream_by_keys ON fairfeed.stream USING spgist (keys);
CREATE INDEX stream_by_user ON fairfeed.stream USING btree ("user");
REVOKE ALL ON FUNCTION fairfeed.submit(payload text, command text, args text[], user_name text, key text, batch text, priority bigint, timeout interval, retries integer, labels jsonb, need jsonb, at timestamp with time zone, after bigint[], folder text, notify boolean, handler text, unique_key text, debounce interval, sequence text, backoff interval, max_backoff interval, jitter double precision, grace interval, preemptible boolean, after_any bigint[], after_batch text[], after_any_batch text[], max_running integer, requeue_on integer, env jsonb, output text) FROM PUBLIC;
