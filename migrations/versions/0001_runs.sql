-- Lock order: a run's row first, then anything that belongs to it.
-- User data is json, not jsonb: the order of keys decides columns and prompts.
-- The tables that grow by item have no foreign keys, which would cost a trigger for each row.

CREATE TABLE schema_stamp (stamp text NOT NULL);

CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workspace text NOT NULL,
    thread_id text NOT NULL,
    lineage text NOT NULL,            -- shared with forks; the scope of action keys
    ancestors bigint[] NOT NULL,
    parent text,
    job_name text,                    -- how `perdure run` knows the job again
    job json NOT NULL,                -- the request, without its inputs
    request_hash text NOT NULL,
    file_ids text[] NOT NULL,
    profile json NOT NULL,
    budget json NOT NULL,
    brief json,
    plan json,
    plan_version integer NOT NULL DEFAULT 0,
    plan_author text CHECK (plan_author IN ('caller', 'model', 'person', 'parent')),
    status text NOT NULL DEFAULT 'queued' CHECK (status IN
        ('queued', 'running', 'waiting', 'paused', 'succeeded', 'partial', 'failed', 'cancelled')),
    reason json,
    result json,
    usage json NOT NULL DEFAULT '{}',
    job_id bigint,                    -- the fence: only this job may write
    queue text NOT NULL,
    attached_to bigint,               -- the `perdure run` worker that has first claim
    batch bigint NOT NULL DEFAULT 0,  -- the worker's last write, so that a repeated one is recognised
    wake bigint NOT NULL DEFAULT 0,
    pause_requested boolean NOT NULL DEFAULT false,
    takeovers integer NOT NULL DEFAULT 0,
    restarts integer NOT NULL DEFAULT 0,  -- times a person sent a stuck run on; the planner then thinks anew
    last_event bigint NOT NULL DEFAULT 0,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    UNIQUE (workspace, thread_id),
    CHECK ((ended_at IS NOT NULL) = (status IN ('succeeded', 'partial', 'failed', 'cancelled'))),
    CHECK (job_id IS NULL OR status IN ('queued', 'running'))
);
CREATE INDEX runs_active ON runs (id) WHERE status IN ('queued', 'running');
CREATE INDEX runs_by_workspace ON runs (workspace, id);
CREATE INDEX runs_by_name ON runs (job_name, id) WHERE job_name IS NOT NULL;
CREATE INDEX runs_by_lineage ON runs (lineage);
CREATE INDEX runs_by_end ON runs (ended_at) WHERE ended_at IS NOT NULL;

CREATE TABLE plans (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    version integer NOT NULL,
    plan json NOT NULL,
    author text NOT NULL,
    reason text,
    changes json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, version)
);

-- Work that starts over gets a new round, so that nothing from the old one can be mistaken for it.
CREATE SEQUENCE rounds;

CREATE TABLE steps (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    id text NOT NULL,
    position integer NOT NULL,
    spec json NOT NULL,
    version integer NOT NULL DEFAULT 1,
    round bigint NOT NULL DEFAULT nextval('rounds'),
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'open', 'review', 'done', 'rejected', 'skipped')),
    reuse boolean NOT NULL,           -- its items may take earlier replies to the same request
    trusted boolean NOT NULL,         -- the caller wrote it, or a person approved it
    confirmed boolean NOT NULL DEFAULT false,
    piloted boolean NOT NULL DEFAULT false,
    reviews integer NOT NULL DEFAULT 0,
    result_reviewed boolean NOT NULL DEFAULT false,
    parent text,                      -- the subplan step, item and attempt that made it
    parent_position integer,
    parent_attempt text,
    PRIMARY KEY (run_id, id)
);

CREATE TABLE inputs (
    run_id bigint NOT NULL,
    name text NOT NULL,
    position integer NOT NULL,
    key text NOT NULL,
    identity text,                    -- where the key is only a position: the content, and which repeat of it
    value json NOT NULL,
    blob text,
    size integer NOT NULL,
    PRIMARY KEY (run_id, name, position)
);
CREATE INDEX inputs_by_blob ON inputs (blob) WHERE blob IS NOT NULL;

-- The key is its only index, so that a change of status rewrites none.
CREATE TABLE items (
    run_id bigint NOT NULL,
    step text NOT NULL,
    position integer NOT NULL,
    key text NOT NULL,
    status text NOT NULL DEFAULT 'pending' CHECK (status IN
        ('pending', 'running', 'waiting', 'succeeded', 'failed', 'skipped', 'rejected')),
    round bigint NOT NULL,
    reuse boolean NOT NULL,
    attempts integer NOT NULL DEFAULT 0,
    earlier integer NOT NULL DEFAULT 0,   -- attempts that no longer count toward max_attempts
    failures integer NOT NULL DEFAULT 0,
    version integer,                      -- of the step that made the result
    output json,
    evidence json,
    error json,
    hint text,
    PRIMARY KEY (run_id, step, position),
    CHECK (status <> 'failed' OR error IS NOT NULL)
) WITH (fillfactor = 50);

CREATE TABLE item_counts (
    run_id bigint NOT NULL,
    step text NOT NULL,
    status text NOT NULL,
    n integer NOT NULL,
    PRIMARY KEY (run_id, step, status)
);

CREATE FUNCTION count_items() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        INSERT INTO item_counts
        SELECT run_id, step, status, sum(n) FROM (
            SELECT run_id, step, status, 1 AS n FROM came UNION ALL SELECT run_id, step, status, -1 FROM went
        ) moves GROUP BY 1, 2, 3 HAVING sum(n) <> 0
        ON CONFLICT (run_id, step, status) DO UPDATE SET n = item_counts.n + excluded.n;
    ELSE
        INSERT INTO item_counts
        SELECT run_id, step, status, count(*) * TG_ARGV[0]::integer FROM changed GROUP BY 1, 2, 3
        ON CONFLICT (run_id, step, status) DO UPDATE SET n = item_counts.n + excluded.n;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER count_inserts AFTER INSERT ON items REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_items(1);
CREATE TRIGGER count_deletes AFTER DELETE ON items REFERENCING OLD TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION count_items('-1');
CREATE TRIGGER count_updates AFTER UPDATE ON items REFERENCING OLD TABLE AS went NEW TABLE AS came
    FOR EACH STATEMENT EXECUTE FUNCTION count_items();

CREATE TABLE calls (
    run_id bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    step text NOT NULL,
    position integer NOT NULL,
    key text NOT NULL,
    round bigint NOT NULL,
    attempt integer NOT NULL,
    kind text NOT NULL CHECK (kind IN ('model', 'tool', 'choice')),
    purpose text NOT NULL,
    hash uuid NOT NULL,
    reply json NOT NULL,
    reused boolean NOT NULL,
    model text,
    input_tokens integer,
    output_tokens integer,
    cost_usd double precision,
    seconds real,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, id)
);
CREATE INDEX calls_by_item ON calls (run_id, step, position);
CREATE INDEX calls_by_request ON calls (hash, key);

CREATE TABLE effects (
    key text PRIMARY KEY,
    id bigint GENERATED ALWAYS AS IDENTITY,
    lineage text NOT NULL,
    identity text NOT NULL,
    tool text NOT NULL,
    proposal text NOT NULL,           -- a hash of the arguments before any edit
    contents text,                    -- a hash of the files that they name
    run_id bigint NOT NULL,           -- no foreign key: the record outlives its run while a fork needs it
    step text NOT NULL,
    item_key text NOT NULL,
    args json NOT NULL,
    status text NOT NULL CHECK (status IN ('begun', 'done', 'not_done')),
    tries integer NOT NULL,
    result json,
    allowed_by text NOT NULL,
    settled_by text,
    created_at timestamptz NOT NULL DEFAULT now(),
    settled_at timestamptz
);
CREATE INDEX effects_by_item ON effects (lineage, identity, tool);
CREATE INDEX effects_by_run ON effects (run_id, id);

CREATE TABLE approvals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    subject text NOT NULL,            -- derived from what is asked, so that asking again finds the answer
    kind text NOT NULL CHECK (kind IN ('tool', 'in_doubt', 'plan', 'pilot', 'question')),
    status text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'decided', 'expired', 'void')),
    step text,
    position integer,
    key text,
    request json NOT NULL,
    decision text,
    args json,
    answer text,
    comment text,
    decided_by text,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    decided_at timestamptz,
    CHECK ((status = 'decided') = (decision IS NOT NULL AND decided_by IS NOT NULL))
);
CREATE UNIQUE INDEX approvals_by_subject ON approvals (subject, run_id) WHERE status <> 'void';
CREATE INDEX approvals_by_run ON approvals (run_id, id);
CREATE INDEX approvals_pending ON approvals (id) WHERE status = 'pending';
CREATE INDEX approvals_of_steps ON approvals (run_id) WHERE status = 'pending' AND position IS NULL;
CREATE INDEX approvals_in_doubt ON approvals (run_id) WHERE kind = 'in_doubt';
CREATE INDEX approvals_by_expiry ON approvals (expires_at) WHERE status = 'pending';

CREATE TABLE notes (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    kind text NOT NULL CHECK (kind IN ('replan', 'decision', 'difference', 'recalled')),
    author text NOT NULL,
    step text,
    text text NOT NULL,
    scope text CHECK (scope IN ('step', 'all')),
    open boolean NOT NULL,            -- a replan that is still to be made
    PRIMARY KEY (run_id, id)
);

CREATE TABLE corrections (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    step text NOT NULL,
    identity text NOT NULL,
    made_from text NOT NULL,          -- a hash of what the item was given; with anything else the correction lapses
    outcome json NOT NULL,
    corrected_by text NOT NULL,
    PRIMARY KEY (run_id, step, identity)
);

CREATE TABLE events (
    run_id bigint NOT NULL,
    id bigint NOT NULL,
    type text NOT NULL,
    data json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, id)
);

CREATE TABLE blobs (hash text PRIMARY KEY, content bytea NOT NULL);

CREATE TABLE files (
    id text PRIMARY KEY,
    workspace text NOT NULL,
    name text NOT NULL,
    size bigint NOT NULL,
    blob text NOT NULL REFERENCES blobs,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX files_by_blob ON files (blob);

CREATE TABLE artifacts (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    name text NOT NULL,
    version integer NOT NULL,
    blob text,                        -- null: deleted in this version
    size bigint NOT NULL,
    step text NOT NULL,
    position integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, name, version)
);
CREATE INDEX artifacts_by_blob ON artifacts (blob);

CREATE TABLE model_facts (model text PRIMARY KEY, facts json NOT NULL, learned_at timestamptz NOT NULL DEFAULT now());

CREATE UNLOGGED TABLE paces (name text PRIMARY KEY, next_at timestamptz NOT NULL);

CREATE TABLE api_keys (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    workspace text NOT NULL,
    role text NOT NULL CHECK (role IN ('viewer', 'approver', 'operator')),
    hash text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
CREATE UNIQUE INDEX api_keys_by_name ON api_keys (workspace, name) WHERE revoked_at IS NULL;
