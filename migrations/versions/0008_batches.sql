ALTER TABLE calls ADD tier text;

-- One file of requests, from its packing until its files are deleted at the provider. That may be after its run is.
CREATE TABLE batches (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id bigint NOT NULL,
    lineage text NOT NULL,
    model text NOT NULL,
    server text NOT NULL,             -- a hash of its address
    api text NOT NULL,
    state text NOT NULL DEFAULT 'packed' CHECK (state IN ('packed', 'submitting', 'out', 'ended')),
    requests integer NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    file_name text NOT NULL,
    file_ids text[] NOT NULL DEFAULT '{}',  -- the input first
    remote_id text,
    remote_status text,
    finished integer NOT NULL DEFAULT 0,
    problem text,
    keeper bigint,                    -- the worker that is seeing to it
    turn integer NOT NULL DEFAULT 0,  -- the fence: it grows with each keeper
    since timestamptz NOT NULL DEFAULT now(),
    look_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX batches_by_run ON batches (run_id);
CREATE INDEX batches_by_look ON batches (look_at);

-- A request until its reply is in the journal. One with a `fault` has come back, and its item decides what follows.
CREATE TABLE batch_lines (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    lineage text NOT NULL,
    step text NOT NULL,
    position integer NOT NULL,
    key text NOT NULL,
    round bigint NOT NULL,
    attempt integer NOT NULL,
    purpose text NOT NULL,
    hash text NOT NULL,
    subject text NOT NULL,            -- what items wait for
    model text NOT NULL,
    server text NOT NULL,
    api text NOT NULL,
    terms json NOT NULL,
    reservation bigint NOT NULL,
    tokens integer NOT NULL,
    body json,
    bytes integer NOT NULL,
    batch_id bigint,
    tries integer NOT NULL DEFAULT 0,
    fault json,
    send_at timestamptz NOT NULL DEFAULT now(),
    CHECK (fault IS NULL OR batch_id IS NULL)
);
CREATE INDEX batch_lines_by_item ON batch_lines (run_id, step, position);
CREATE INDEX batch_lines_by_subject ON batch_lines (subject, lineage) WHERE fault IS NULL;
CREATE INDEX batch_lines_by_batch ON batch_lines (batch_id, id) WHERE batch_id IS NOT NULL;
CREATE INDEX batch_lines_gathered ON batch_lines (run_id, model, server, api, id)
    WHERE batch_id IS NULL AND fault IS NULL;
