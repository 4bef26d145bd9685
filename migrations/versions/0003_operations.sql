-- Webhooks that are still to be delivered. A row is complete in itself, and outlives its run.
CREATE TABLE outbox (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    run_id bigint NOT NULL,
    thread_id text NOT NULL,
    workspace text NOT NULL,
    url text NOT NULL,
    receiver text NOT NULL GENERATED ALWAYS AS (substring(url FROM '^https?://[^/?#]*')) STORED,
    body text NOT NULL,               -- the same bytes on every try
    tries integer NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX outbox_by_due ON outbox (due_at);
CREATE INDEX outbox_by_receiver ON outbox (receiver, due_at);

CREATE FUNCTION announce(run bigint, kind text, facts jsonb) RETURNS void LANGUAGE sql AS $$
    INSERT INTO outbox (run_id, thread_id, workspace, url, body)
    SELECT id, thread_id, workspace, job->>'webhook_url', json_build_object(
        'type', kind, 'timestamp', now(), 'data', facts || jsonb_build_object(
            'thread_id', thread_id, 'workspace', workspace, 'metadata', coalesce(job->'metadata', '{}')))::text
    FROM runs WHERE id = run AND job->>'webhook_url' IS NOT NULL
$$;

-- The triggers are on these two tables, not on events, so that items pay nothing for them.
CREATE FUNCTION announce_end() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce(NEW.id, 'run.' || NEW.status, jsonb_build_object('status', NEW.status, 'reason', NEW.reason));
    RETURN NULL;
END $$;
CREATE TRIGGER announce_end AFTER UPDATE OF ended_at ON runs
    FOR EACH ROW WHEN (OLD.ended_at IS NULL AND NEW.ended_at IS NOT NULL) EXECUTE FUNCTION announce_end();

CREATE FUNCTION announce_approval() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM announce(NEW.run_id, 'approval.requested',
        jsonb_build_object('id', NEW.id, 'kind', NEW.kind, 'step', NEW.step, 'key', NEW.key));
    RETURN NULL;
END $$;
CREATE TRIGGER announce_approval AFTER INSERT ON approvals FOR EACH ROW EXECUTE FUNCTION announce_approval();

CREATE TABLE schedules (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workspace text NOT NULL,
    name text NOT NULL,
    cron text NOT NULL,
    time_zone text NOT NULL,
    job json NOT NULL,                -- without its inputs, which can be large and are not listed
    inputs json NOT NULL,
    file_ids text[] NOT NULL,
    request_hash text NOT NULL,
    next_at timestamptz NOT NULL,
    last_at timestamptz,
    last_thread_id text,
    last_error text,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (workspace, name),
    CHECK (num_nonnulls(last_thread_id, last_error) = num_nonnulls(last_at))
);
CREATE INDEX schedules_by_due ON schedules (next_at);

CREATE INDEX files_by_age ON files (created_at);
CREATE VIEW used_files (id) AS SELECT unnest(file_ids) FROM runs UNION ALL SELECT unnest(file_ids) FROM schedules;
