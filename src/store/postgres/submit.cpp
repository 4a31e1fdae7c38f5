// The SQL function fairfeed.submit adds a job within an application's transaction; see docs/postgresql.md. It
// refuses what is invalid under any policy. The server checks the rest when it admits the job.
#include <fmt/core.h>

#include "core/limits.h"
#include "store/postgres/schema.h"

namespace fairfeed::store::postgres {

void define_submit(Database& database) {
  const std::string script = fmt::format(
      R"sql(
CREATE OR REPLACE FUNCTION submit(
  payload text = NULL, command text = NULL, args text[] = NULL, user_name text = NULL, key text = NULL, batch text = NULL,
  priority bigint = NULL, timeout interval = NULL, retries integer = NULL, labels jsonb = NULL, need jsonb = NULL,
  at timestamptz = NULL, after bigint[] = NULL, folder text = NULL, notify boolean = true)
RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
SET search_path = fairfeed, pg_temp SET enable_seqscan = off SET jit = off AS $$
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
    WHEN octet_length(work) + octet_length(concat(labels, folder)) > {bytes} THEN 'a job has at most {bytes} bytes'
    WHEN octet_length(folder) > {folder} THEN 'a folder has at most {folder} bytes'
    WHEN greatest(octet_length(whose), octet_length(batch), octet_length(key) / 2) > {name}
      THEN 'a user_name or a batch has at most {name} bytes, and a key twice that'
    WHEN priority NOT BETWEEN -{priority} AND {priority} THEN 'priority must be from -{priority} to {priority}'
    WHEN retries NOT BETWEEN 0 AND {retries} THEN 'retries must be from 0 to {retries}'
    WHEN extract(epoch FROM timeout) NOT BETWEEN 0 AND {hours} * 3600 THEN 'timeout must be from 0 to {hours} hours'
    WHEN at NOT BETWEEN to_timestamp(0) AND to_timestamp(1e10) THEN 'at must be a time since 1970'
    WHEN cardinality(after) > {after} THEN 'a job comes after at most {after} others'
    WHEN jsonb_typeof(labels) != 'object' OR labels @? 'strict $.* ? (@.type() != "string" && @.type() != "number")'
      THEN 'labels must be an object of strings and numbers'
    WHEN jsonb_typeof(need) != 'object' OR octet_length(need::text) > {bytes}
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
END $$;
)sql",
      fmt::arg("bytes", limits::max_job_bytes), fmt::arg("folder", limits::max_folder_bytes),
      fmt::arg("name", limits::max_name_bytes), fmt::arg("priority", limits::max_priority),
      fmt::arg("retries", limits::max_retries), fmt::arg("hours", limits::max_timeout.count()),
      fmt::arg("after", limits::max_dependencies));
  database.execute(script.c_str());
}

}  // namespace fairfeed::store::postgres
