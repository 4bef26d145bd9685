-- A worker of the last release would write without revisions. Under this name its writes fail.
ALTER TABLE runs RENAME last_write TO write_number;

ALTER TABLE runs ADD revision integer NOT NULL DEFAULT 1,
    ADD edited_in integer NOT NULL DEFAULT 0,      -- the last revision that changed the job itself
    ADD today date NOT NULL DEFAULT current_date,
    ADD night_began timestamptz,                   -- what was read, answered or signalled before this is out of date
    ADD approved_plan integer NOT NULL DEFAULT 0,  -- the last version of the plan that a person has seen
    ADD final_check json,                          -- its verdict, where it came before the last steps
    ADD on_trial boolean NOT NULL DEFAULT false,
    ADD given json NOT NULL DEFAULT '{}',          -- by job file or schedule: the job as that last gave it
    ADD earlier_usage json NOT NULL DEFAULT '{}',  -- what was spent before the usage last started at zero
    ADD superseded_by bigint,                      -- an older release went on from this run in another
    ADD former_id text,                            -- a second name that it opens under
    DROP bare_results;
CREATE INDEX runs_by_former_id ON runs (workspace, former_id) WHERE former_id IS NOT NULL;
CREATE INDEX runs_by_successor ON runs (superseded_by) WHERE superseded_by IS NOT NULL;
CREATE INDEX deleted_runs_by_run ON deleted_runs (run_id);
CREATE INDEX runs_by_parent ON runs (workspace, parent) WHERE parent IS NOT NULL;

UPDATE runs r SET today = (created_at AT TIME ZONE 'UTC')::date,
    night_began = CASE WHEN job_name LIKE 'schedule %' THEN created_at END,
    approved_plan = CASE WHEN plan_version > 1 OR status IN ('succeeded', 'partial') OR job->'approve_plan' IS NULL
        THEN plan_version ELSE 0 END,
    given = json_build_object('', json_build_object('job', job, 'hash', request_hash, 'inputs', (
        SELECT coalesce(json_object_agg(name, ''), '{}') FROM json_object_keys(profile) name)));

CREATE TABLE revisions (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    number integer NOT NULL,
    cause text NOT NULL CHECK (cause IN ('start', 'edit', 'replan', 'night', 'fresh', 'take_back')),
    author text NOT NULL,
    job json NOT NULL,                -- without its inputs
    changes json NOT NULL,            -- in words
    carried json NOT NULL DEFAULT '{}',  -- the usage that it began with
    ending json,                      -- the thread as it left it; null for the current one
    stored_as bigint REFERENCES runs ON DELETE CASCADE,  -- in place of that, a superseded run
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, number)
);
CREATE INDEX revisions_by_store ON revisions (stored_as) WHERE stored_as IS NOT NULL;

-- The newest run of a job file or of an incremental schedule goes on as the thread.
CREATE TEMP TABLE series ON COMMIT DROP AS
SELECT id, thread_id, job_name, max(id) OVER one AS head, row_number() OVER (one ORDER BY id)::int AS number
FROM (
    SELECT r.id, r.workspace, r.thread_id, r.lineage, coalesce(r.job_name, (
        SELECT job_name FROM runs WHERE (workspace, job_name) = (r.workspace, 'thread ' || r.thread_id) LIMIT 1
    )) AS job_name FROM runs r
) named
WINDOW one AS (PARTITION BY workspace, coalesce(job_name, id::text), CASE WHEN job_name LIKE 'schedule %' THEN lineage END);
UPDATE runs r SET superseded_by = nullif(head, r.id), revision = number FROM series s WHERE s.id = r.id AND head <> r.id;
UPDATE runs r SET revision = number FROM series s WHERE s.id = r.id AND head = r.id AND number > 1;
INSERT INTO revisions (run_id, number, cause, author, job, changes, stored_as, created_at)
SELECT holder, number, CASE WHEN number = 1 THEN 'start' WHEN s.job_name LIKE 'schedule %' THEN 'night' ELSE 'edit' END,
    created_by, job, '[]', nullif(id, holder), created_at
FROM series s JOIN runs USING (id), LATERAL (SELECT head UNION SELECT id) holders (holder);
UPDATE runs r SET earlier_usage = to_json(spent) FROM (
    SELECT head, sum(calls) AS calls, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
        sum(cost_usd) AS cost_usd
    FROM series JOIN spending ON run_id = id WHERE id <> head GROUP BY head
) spent WHERE r.id = spent.head;

-- Where a job file's `thread_id` names a superseded run, the name moves to the thread.
DO $$
DECLARE move record; saved text;
BEGIN
    FOR move IN
        SELECT id, workspace, thread_id AS was, new, new <> thread_id || '@' || id AS is_head FROM (
            SELECT id, thread_id || '@' || id AS new, 1 AS turn FROM series
            WHERE id <> head AND job_name = 'thread ' || thread_id
            UNION ALL SELECT head, thread_id, 2 FROM series WHERE id <> head AND job_name = 'thread ' || thread_id
        ) moves JOIN runs USING (id) ORDER BY turn
    LOOP
        UPDATE runs SET thread_id = move.new, former_id = CASE WHEN move.is_head THEN move.was END WHERE id = move.id;
        UPDATE runs SET parent = move.new WHERE (workspace, parent) = (move.workspace, move.was);
        UPDATE threads SET thread_id = move.new WHERE run_id = move.id;
        FOREACH saved IN ARRAY ARRAY['checkpoints', 'checkpoint_blobs', 'checkpoint_writes'] LOOP
            CONTINUE WHEN to_regclass(saved) IS NULL;
            EXECUTE format('UPDATE %I SET thread_id = $1 || $2 WHERE thread_id = $1 || $3', saved)
            USING CASE move.workspace WHEN 'default' THEN '' ELSE move.workspace || '/' END, move.new, move.was;
        END LOOP;
    END LOOP;
END $$;

-- What a revision did carries its number. Null stands for the revision that the run had at this migration.
ALTER TABLE calls ADD revision integer;
ALTER TABLE approvals ADD revision integer;
ALTER TABLE signals ADD revision integer, ALTER created_at SET DEFAULT clock_timestamp();
ALTER TABLE artifacts ADD revision integer,
    ADD outdated boolean NOT NULL DEFAULT false;   -- its writer starts over, and it goes unless it is written again
CREATE FUNCTION stamp_revision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.revision := (SELECT revision FROM runs WHERE id = NEW.run_id);
    RETURN NEW;
END $$;
CREATE TRIGGER stamp_revision BEFORE INSERT ON approvals FOR EACH ROW EXECUTE FUNCTION stamp_revision();
CREATE TRIGGER stamp_revision BEFORE INSERT ON signals FOR EACH ROW EXECUTE FUNCTION stamp_revision();
CREATE TRIGGER stamp_revision BEFORE INSERT ON artifacts FOR EACH ROW EXECUTE FUNCTION stamp_revision();

-- One thread now makes the same request in many rounds, and what its tools read is taken over too.
DROP INDEX calls_by_request;
CREATE INDEX calls_by_request ON calls (lineage, hash, hashtext(key), run_id, id);

ALTER TABLE steps ADD basis text,                  -- a hash of what its results depend on, beside the step itself
    ADD shared text,                               -- a hash of what other steps gave all its items
    ADD pilot integer,                             -- how many items it may do before a person has seen them
    ADD pilot_from bigint NOT NULL DEFAULT 0;      -- the first round that counts for that
ALTER TABLE steps DISABLE TRIGGER stamp_step;
UPDATE steps SET shared = '' WHERE state <> 'pending';
UPDATE steps s SET pilot = (job->>'pilot')::int FROM runs r
WHERE r.id = run_id AND job->'pilot' IS NOT NULL AND NOT piloted AND s.parent IS NULL AND state <> 'done';
ALTER TABLE steps ENABLE TRIGGER stamp_step, DROP piloted;

ALTER TABLE items ADD revision integer,            -- in which it came to stand as it does
    ADD keeps_cells boolean NOT NULL DEFAULT false;  -- it asks anew, but only for the cells that it lacks
CREATE INDEX items_by_key ON items (hashtext(key), run_id);
UPDATE items SET evidence = (
    SELECT json_object_agg(key, CASE WHEN json_typeof(value) = 'object' AND value->'corrected_by' IS NOT NULL
        THEN NULL ELSE value END ORDER BY n) FROM json_each(evidence) WITH ORDINALITY e (key, value, n))
WHERE reviewed IS NOT NULL AND evidence IS NOT NULL;

-- An item as it stood from one revision until another changed it. Nothing is written for a first result.
CREATE TABLE item_history (
    run_id bigint NOT NULL,
    step text NOT NULL,
    position integer NOT NULL,
    until integer NOT NULL,
    revision integer NOT NULL,
    key text NOT NULL,
    status text NOT NULL,
    attempts integer NOT NULL,
    version integer,
    output json,
    evidence json,
    error json,
    states jsonb,
    reviewed json,
    reading text,
    unread json,
    ocr boolean NOT NULL,
    PRIMARY KEY (run_id, step, position, until)
);
CREATE FUNCTION keep_item_history() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE current integer := (SELECT revision FROM runs WHERE id = OLD.run_id);
BEGIN
    IF OLD.revision IS NULL THEN
        OLD.revision := (SELECT min(number) FROM revisions WHERE run_id = OLD.run_id AND stored_as IS NULL);
    END IF;
    IF OLD.revision < current THEN
        INSERT INTO item_history VALUES (OLD.run_id, OLD.step, OLD.position, current, OLD.revision, OLD.key, OLD.status,
            OLD.attempts, OLD.version, OLD.output, OLD.evidence, OLD.error, OLD.states, OLD.reviewed, OLD.reading,
            OLD.unread, OLD.ocr);
    END IF;
    IF TG_OP = 'DELETE' THEN
        RETURN OLD;
    END IF;
    NEW.revision := current;
    RETURN NEW;
END $$;
CREATE TRIGGER keep_history BEFORE UPDATE OR DELETE ON items FOR EACH ROW
    WHEN (OLD.output IS NOT NULL OR OLD.status = 'failed') EXECUTE FUNCTION keep_item_history();

-- The items that had a result or an error when a revision ended.
CREATE FUNCTION items_at(run bigint, of_step text, at_revision integer) RETURNS SETOF item_history
LANGUAGE sql STABLE AS $$
    SELECT run_id, step, position, 0, revision, key, status, attempts, version, output, evidence, error, states,
        reviewed, reading, unread, ocr
    FROM items WHERE run_id = run AND step = of_step AND coalesce(revision, 0) <= at_revision
        AND (output IS NOT NULL OR status = 'failed')
    UNION ALL
    SELECT * FROM item_history WHERE run_id = run AND step = of_step AND revision <= at_revision AND until > at_revision
$$;

ALTER TABLE dataset_rows ADD since timestamptz;    -- when an edit brought the row, or last changed it
-- A row of an input as it was until a revision changed it, or until it was gone.
CREATE TABLE row_history (
    run_id bigint NOT NULL,
    name text NOT NULL,
    position integer NOT NULL,
    until integer NOT NULL,
    key text NOT NULL,
    identity text,
    value json,
    blob text,
    size integer NOT NULL,
    since timestamptz,
    returned_in integer,
    gone_at timestamptz,              -- while it is gone: it gets its place back if it returns
    PRIMARY KEY (run_id, name, position, until)
);
CREATE INDEX row_history_by_blob ON row_history (blob) WHERE blob IS NOT NULL;

DROP FUNCTION input_rows;
CREATE FUNCTION input_rows(run bigint, input text)
RETURNS TABLE ("position" integer, key text, identity text, value json, blob text, size integer, since timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT position, key, identity, coalesce(value, (SELECT s.value FROM shared_rows s WHERE hash = shared)), blob,
        size, since
    FROM dataset_rows WHERE dataset = (SELECT dataset FROM run_inputs WHERE run_id = run AND name = input)
$$;
CREATE FUNCTION input_rows_at(run bigint, input text, at_revision integer)
RETURNS TABLE ("position" integer, key text, identity text, value json, blob text, size integer)
LANGUAGE sql STABLE AS $$
    SELECT position, key, identity, value, blob, size FROM (
        (SELECT DISTINCT ON (position) position, key, identity, value, blob, size, since FROM row_history
         WHERE run_id = run AND name = input AND until > at_revision ORDER BY position, until)
        UNION ALL
        SELECT * FROM input_rows(run, input) r WHERE NOT EXISTS (
            SELECT FROM row_history WHERE (run_id, name, position) = (run, input, r.position) AND until > at_revision)
    ) r WHERE (since >= (SELECT created_at FROM revisions WHERE run_id = run AND number = at_revision + 1)) IS NOT TRUE
        AND NOT EXISTS (SELECT FROM row_history WHERE (run_id, name, position) = (run, input, r.position)
            AND until <= at_revision AND returned_in > at_revision)
$$;

-- Attempts are compared by numbers that grow with time: the one that sent it and, by run, the last that found it done.
ALTER TABLE effects ADD sent_in bigint NOT NULL DEFAULT 0, ADD found_in jsonb NOT NULL DEFAULT '{}';
UPDATE effects e SET sent_in = attempt FROM (
    SELECT key, -1 - max(f.id) OVER () + CASE WHEN s.spec->'tool' IS NOT NULL THEN f.id
        ELSE max(f.id) OVER (PARTITION BY f.run_id, identity, tool) END AS attempt
    FROM effects f LEFT JOIN steps s ON (s.run_id, s.id) = (f.run_id, f.step)
) numbered WHERE numbered.key = e.key;

-- `corrections` holds people's last word on each cell, and `correction_log` every word, for good.
ALTER TABLE corrections ADD comment text, ADD quote json, ADD made_at timestamptz,
    ADD stranded boolean NOT NULL DEFAULT false;   -- it was made in a run that had been superseded
UPDATE corrections c SET made_at = r.created_at FROM runs r WHERE r.id = c.run_id;
ALTER TABLE corrections ALTER made_at SET NOT NULL;
DROP INDEX corrections_by_cell;
CREATE UNIQUE INDEX corrections_by_cell ON corrections (run_id, step, md5(identity), md5(field), stranded);
CREATE TABLE correction_log (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    step text NOT NULL,
    identity text NOT NULL,
    field text NOT NULL,
    state text NOT NULL CHECK (state IN ('corrected', 'confirmed', 'reverted')),
    value json,
    comment text,
    quote json,
    author text NOT NULL,
    made_at timestamptz NOT NULL,
    revision integer
);
CREATE INDEX correction_log_by_row ON correction_log (run_id, step, md5(identity));
CREATE TRIGGER stamp_revision BEFORE INSERT ON correction_log FOR EACH ROW EXECUTE FUNCTION stamp_revision();
INSERT INTO correction_log (run_id, step, identity, field, state, value, author, made_at)
SELECT run_id, step, identity, field, state, value, author, made_at FROM corrections;

INSERT INTO corrections (run_id, step, identity, field, key, source, content, wording, state, value, own, author,
    set_aside, made_at, stranded)
SELECT DISTINCT ON (head, c.step, c.identity, c.field) head, c.step, c.identity, c.field, c.key, c.source, c.content,
    c.wording, c.state, c.value, c.own, c.author,
    'It was made in the run ' || r.thread_id || ', which the job had gone on from.', c.made_at, true
FROM series s JOIN runs r USING (id) JOIN corrections c ON c.run_id = s.id
WHERE s.id <> head AND NOT EXISTS (
    SELECT FROM corrections WHERE run_id = head AND step = c.step AND md5(identity) = md5(c.identity)
        AND field = c.field AND value::text = c.value::text)
ORDER BY head, c.step, c.identity, c.field, s.id DESC;

-- Corrected values no longer go to long-term memory.
DO $$ BEGIN
    IF to_regclass('store') IS NOT NULL THEN
        DELETE FROM store WHERE value->>'text' LIKE 'A person corrected one result to %';
    END IF;
END $$;


ALTER TABLE api_keys DROP CONSTRAINT api_keys_role_check,
    ADD CHECK (role IN ('viewer', 'reviewer', 'approver', 'operator'));


CREATE OR REPLACE FUNCTION announce(run bigint, kind text, facts jsonb) RETURNS void LANGUAGE sql AS $$
    INSERT INTO outbox (run_id, thread_id, workspace, url, body)
    SELECT id, thread_id, workspace, job->>'webhook_url', json_build_object(
        'type', kind, 'timestamp', now(), 'data', facts || jsonb_build_object('thread_id', thread_id,
            'revision', revision, 'workspace', workspace, 'metadata', coalesce(job->'metadata', '{}')))::text
    FROM runs WHERE id = run AND job->>'webhook_url' IS NOT NULL
$$;
