// The SQL function fairfeed.submit adds a job within an application's transaction; see docs/postgresql.md. It
// refuses what is invalid under any policy. The server checks the rest when it admits the job.
#include <fmt/core.h>

#include "core/limits.h"
#include "store/postgres/schema.h"

namespace fairfeed::store::postgres {

namespace {

// A function with other arguments would be a second one, so the old one makes way. Its grants are copied, and
// it is dropped. If some view or function of the application's depends on it, it calls the new one instead.
constexpr const char* set_old_one_aside = R"sql(
DO $$
DECLARE old regprocedure := (SELECT oid FROM pg_proc WHERE proname = 'submit' AND pronamespace = 'fairfeed'::regnamespace);
BEGIN
  PERFORM set_config('fairfeed.old_submit', coalesce(old::oid, 0)::text, true);
  IF old IS NOT NULL THEN EXECUTE format('ALTER FUNCTION %s RENAME TO %I', old, 'submit_' || old::oid); END IF;
END $$;
)sql";

constexpr const char* take_over_from_old_one = R"sql(
REVOKE ALL ON FUNCTION submit FROM PUBLIC;
DO $$
DECLARE
  old pg_proc;
  given record;
BEGIN
  SELECT * INTO old FROM pg_proc WHERE oid = current_setting('fairfeed.old_submit')::oid;
  IF NOT FOUND THEN RETURN; END IF;
  EXECUTE format('ALTER FUNCTION submit OWNER TO %s', old.proowner::regrole);
  FOR given IN SELECT * FROM aclexplode(old.proacl) WHERE grantee != old.proowner LOOP
    EXECUTE format('GRANT EXECUTE ON FUNCTION submit TO %s %s',
                   CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END,
                   CASE WHEN given.is_grantable THEN 'WITH GRANT OPTION' END);
  END LOOP;
  BEGIN
    EXECUTE format('DROP FUNCTION %s', old.oid::regprocedure);
  EXCEPTION WHEN dependent_objects_still_exist THEN
    EXECUTE format('CREATE OR REPLACE FUNCTION %I(%s) RETURNS bigint LANGUAGE sql AS %L', old.proname,
                   pg_get_function_arguments(old.oid),
                   (SELECT 'SELECT fairfeed.submit(' || string_agg('$' || place, ', ' ORDER BY place) || ')'
                    FROM generate_series(1, old.pronargs) AS place));
  END;
END $$;
)sql";

}  // namespace

void define_submit(Database& database) {
  const std::string script = fmt::format(
      R"sql(
CREATE FUNCTION submit(
  payload text = NULL, command text = NULL, args text[] = NULL, user_name text = NULL, key text = NULL, batch text = NULL,
  priority bigint = NULL, timeout interval = NULL, retries integer = NULL, labels jsonb = NULL, need jsonb = NULL,
  at timestamptz = NULL, after bigint[] = NULL, folder text = NULL, notify boolean = true,
  handler text = NULL, unique_key text = NULL, debounce interval = NULL, sequence text = NULL, backoff interval = NULL,
  max_backoff interval = NULL, jitter double precision = NULL, grace interval = NULL, preemptible boolean = NULL,
  after_any bigint[] = NULL, after_batch text[] = NULL, after_any_batch text[] = NULL, max_running integer = NULL,
  requeue_on integer = NULL, env jsonb = NULL, output text = NULL)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
SET search_path = fairfeed, pg_temp SET enable_seqscan = off SET jit = off AS $$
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
    WHEN octet_length(work) + octet_length(concat(labels, folder, env, output)) > {bytes} THEN 'a job has at most {bytes} bytes'
    WHEN greatest(octet_length(folder), octet_length(output)) > {folder} THEN 'a folder has at most {folder} bytes, and so has an output'
    WHEN greatest(octet_length(whose), octet_length(batch), octet_length(key) / 2) > {name}
      THEN 'a user_name or a batch has at most {name} bytes, and a key twice that'
    WHEN greatest(octet_length(handler) * 2, octet_length(unique_key), octet_length(sequence)) > 2 * {name}
      THEN 'a handler has at most {name} bytes, and a unique_key or a sequence twice that'
    WHEN handler != '' AND payload IS NULL THEN 'handler is for payloads, and not for commands'
    WHEN (env != '{{}}' OR output != '') AND payload IS NOT NULL THEN 'env and output are for commands, and not for payloads'
    WHEN debounce > '0' AND coalesce(unique_key, '') = '' THEN 'debounce needs a unique_key'
    WHEN least(debounce, backoff, max_backoff) < '0' OR extract(epoch FROM greatest(debounce, backoff, max_backoff)) > {hours} * 3600
      THEN 'debounce, backoff and max_backoff must be from 0 to {hours} hours'
    WHEN jitter NOT BETWEEN 0 AND 1 THEN 'jitter must be from 0 to 1'
    WHEN extract(epoch FROM grace) NOT BETWEEN 0 AND {grace} * 3600 THEN 'grace must be from 0 to {grace} hour'
    WHEN requeue_on NOT BETWEEN -{signal} AND 255 THEN 'requeue_on must be from -{signal} to 255'
    WHEN max_running NOT BETWEEN 1 AND {array} THEN 'max_running must be from 1 to {array}'
    WHEN max_running > 0 AND (coalesce(batch, '') = '' OR sequence != '') THEN 'max_running needs a batch, and cannot go with a sequence'
    WHEN jsonb_typeof(env) != 'object' OR env @? 'strict $.* ? (@.type() != "string")' THEN 'env must be an object of strings'
    WHEN priority NOT BETWEEN -{priority} AND {priority} THEN 'priority must be from -{priority} to {priority}'
    WHEN retries NOT BETWEEN 0 AND {retries} THEN 'retries must be from 0 to {retries}'
    WHEN extract(epoch FROM timeout) NOT BETWEEN 0 AND {hours} * 3600 THEN 'timeout must be from 0 to {hours} hours'
    WHEN at NOT BETWEEN to_timestamp(0) AND to_timestamp(1e10) THEN 'at must be a time since 1970'
    WHEN cardinality(awaited) > {after} THEN 'a job comes after at most {after} others'
    WHEN greatest(cardinality(after_batch), cardinality(after_any_batch)) > {batches} THEN 'a job comes after at most {batches} batches'
    WHEN jsonb_typeof(labels) != 'object' OR labels @? 'strict $.* ? (@.type() != "string" && @.type() != "number")'
      THEN 'labels must be an object of strings and numbers'
    WHEN jsonb_typeof(need) != 'object' OR octet_length(need::text) > {bytes}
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
              'after_any', (SELECT jsonb_agg(DISTINCT other) FROM unnest(after_any) AS other WHERE other != ALL (coalesce(submit.after, '{{}}'))),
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
END $$;
)sql",
      fmt::arg("bytes", limits::max_job_bytes), fmt::arg("folder", limits::max_folder_bytes),
      fmt::arg("name", limits::max_name_bytes), fmt::arg("priority", limits::max_priority),
      fmt::arg("retries", limits::max_retries), fmt::arg("hours", limits::max_timeout.count()),
      fmt::arg("after", limits::max_dependencies), fmt::arg("batches", limits::max_awaited_batches),
      fmt::arg("grace", limits::max_grace.count()), fmt::arg("signal", limits::max_signal),
      fmt::arg("array", limits::max_array));
  for (const char* part : {set_old_one_aside, script.c_str(), take_over_from_old_one}) database.execute(part);
}

}  // namespace fairfeed::store::postgres
