-- Every run is a thread. A row here is one that the SDK made, which exists before its job does.
CREATE TABLE threads (
    workspace text NOT NULL,
    thread_id text NOT NULL,
    run_id bigint UNIQUE REFERENCES runs ON DELETE CASCADE,
    metadata jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (workspace, thread_id)
);

-- What the SDK calls a run: from one request until the job next comes to rest. Its status is read from the events.
CREATE TABLE turns (
    id text PRIMARY KEY,
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    after_event bigint NOT NULL,
    stream_modes text[] NOT NULL,     -- a client that reconnects does not name them again
    metadata json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX turns_by_run ON turns (run_id, created_at);

CREATE INDEX events_at_rest ON events (run_id, id)
    WHERE type IN ('run.waiting', 'run.paused', 'run.succeeded', 'run.partial', 'run.failed', 'run.cancelled');
