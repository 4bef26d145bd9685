-- A worker of the last release would write without the new columns. Under this name its writes fail.
ALTER TABLE runs RENAME batch TO last_write;

CREATE TABLE notices (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    code text NOT NULL,
    message text NOT NULL,
    PRIMARY KEY (run_id, id)
);

-- Usage. What is spent is only ever added to. A call is in `reservations` until it is settled; a lost one stays.
CREATE TABLE spending (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    model text NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost_usd double precision,
    PRIMARY KEY (run_id, model)
) WITH (fillfactor = 20);
CREATE TABLE reservations (
    run_id bigint NOT NULL,
    id bigint NOT NULL,
    job_id bigint,                    -- whose worker has the call in flight
    request uuid,
    calls integer NOT NULL DEFAULT 1,
    tokens bigint NOT NULL,
    cost_usd double precision NOT NULL,
    PRIMARY KEY (run_id, id)
);
ALTER TABLE runs ADD seconds double precision NOT NULL DEFAULT 0;
UPDATE runs SET seconds = coalesce((usage->>'seconds')::float8, 0);
INSERT INTO spending
SELECT id, coalesce((SELECT min(model) FROM calls WHERE run_id = r.id HAVING count(DISTINCT model) = 1), ''),
    (usage->>'calls')::bigint, (usage->>'input_tokens')::bigint, (usage->>'output_tokens')::bigint,
    (usage->>'cost_usd')::float8
FROM runs r WHERE (usage->>'calls')::bigint > 0;
INSERT INTO reservations
SELECT id, 0, NULL, NULL, (usage->>'unconfirmed_calls')::int, (usage->>'unconfirmed_tokens')::bigint,
    (usage->>'unconfirmed_cost_usd')::float8
FROM runs WHERE (usage->>'unconfirmed_calls')::int > 0;
ALTER TABLE runs DROP usage;

-- A reply belongs to the lineage, so a fork finds it whatever becomes of the run that paid for it.
-- Keys are hashed in every index: a legal one can be longer than an index entry.
DROP INDEX calls_by_request;
ALTER TABLE calls ADD lineage uuid;
UPDATE calls SET lineage = r.lineage::uuid FROM runs r WHERE r.id = run_id;
CREATE INDEX calls_by_request ON calls (lineage, hash, hashtext(key), run_id) WHERE kind <> 'tool';
CREATE TABLE deleted_runs (lineage text NOT NULL, run_id bigint NOT NULL, PRIMARY KEY (lineage, run_id));
INSERT INTO deleted_runs SELECT DISTINCT lineage, run_id FROM effects WHERE run_id NOT IN (SELECT id FROM runs);
-- While several runs of a lineage are at work: which of them is about to make a request.
CREATE UNLOGGED TABLE claims (
    lineage text NOT NULL,
    request uuid NOT NULL,
    run_id bigint NOT NULL,
    job_id bigint NOT NULL,
    PRIMARY KEY (lineage, request)
);

-- The row of an action is its newest try. `begun` with a `settled_by` is one that this person gave up.
ALTER TABLE effects ADD earlier_tries json[] NOT NULL DEFAULT '{}', ADD tried_at timestamptz NOT NULL DEFAULT now(),
    ADD send_again boolean NOT NULL DEFAULT false;
UPDATE effects SET tried_at = created_at;
DROP INDEX effects_by_item;
CREATE INDEX effects_by_item ON effects (lineage, hashtext(identity), tool);
CREATE INDEX effects_in_doubt ON effects (run_id) WHERE status = 'begun';

ALTER TABLE approvals ADD retired boolean NOT NULL DEFAULT false,  -- on record, but its question can be asked anew
    ADD covers text;                                               -- a hash of the files that its action names
UPDATE approvals SET retired = true WHERE subject LIKE 'retired %' OR (kind, status) = ('in_doubt', 'expired');
DROP INDEX approvals_by_subject;
CREATE UNIQUE INDEX approvals_by_subject ON approvals (subject, run_id) WHERE status <> 'void' AND NOT retired;
CREATE INDEX approvals_open_doubts ON approvals (subject) WHERE kind = 'in_doubt' AND status = 'pending';
-- An answer about an action in doubt now goes straight to the ledger, and its question neither lapses nor is withdrawn.
UPDATE effects e SET settled_by = a.decided_by, settled_at = a.decided_at, send_again = a.decision = 'redo',
    status = CASE a.decision WHEN 'done' THEN 'done' WHEN 'redo' THEN 'not_done' ELSE 'begun' END,
    result = CASE WHEN a.decision <> 'reject' THEN json_build_object('confirmed_by', a.decided_by) END
FROM approvals a
WHERE (a.kind, a.status, a.subject, e.status) = ('in_doubt', 'decided', e.key || ':' || e.tries, 'begun');
UPDATE approvals SET status = 'pending' WHERE id IN (
    SELECT max(a.id) FROM approvals a JOIN effects e ON a.subject = e.key || ':' || e.tries
    WHERE a.kind = 'in_doubt' AND e.status = 'begun' AND e.settled_by IS NULL
    GROUP BY a.subject HAVING bool_and(a.status = 'void'));
UPDATE approvals SET expires_at = NULL WHERE kind = 'in_doubt' AND status = 'pending';

-- An item waits in one way: `waits_for` says for what, and `wake_at` until when at most.
-- A change from pending to running alters no indexed column, so it rewrites no index.
ALTER TABLE items ADD waits_for text, ADD wait_subject text, ADD wait_reason text, ADD wake_at timestamptz,
    ADD batch_leader integer,         -- the first position of the batch that it was put in, where `where` decides that
    ADD ready boolean NOT NULL GENERATED ALWAYS AS (status IN ('pending', 'running') AND waits_for IS NULL) STORED;
UPDATE items i SET waits_for = 'person', wait_subject = a.subject FROM approvals a
WHERE (a.run_id, a.step, a.position, a.status, i.status) = (i.run_id, i.step, i.position, 'pending', 'waiting');
UPDATE items SET waits_for = 'children' WHERE status = 'waiting' AND waits_for IS NULL;
ALTER TABLE items ADD CHECK (CASE status
    WHEN 'waiting' THEN waits_for IS NOT NULL WHEN 'pending' THEN true ELSE waits_for IS NULL END);
CREATE INDEX items_ready ON items (run_id, step, position) WHERE ready;
CREATE INDEX items_by_wait ON items (run_id, waits_for, wait_subject) WHERE waits_for IS NOT NULL;
CREATE INDEX items_by_wake ON items (run_id, wake_at) WHERE wake_at IS NOT NULL;

-- The stamp lets a worker read only the steps that have changed since it last looked.
ALTER TABLE steps ADD stamp bigint NOT NULL DEFAULT nextval('rounds');
CREATE FUNCTION stamp_step() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.stamp := nextval('rounds');
    RETURN NEW;
END $$;
CREATE TRIGGER stamp_step BEFORE UPDATE ON steps FOR EACH ROW EXECUTE FUNCTION stamp_step();
CREATE INDEX steps_by_parent ON steps (run_id, parent, parent_position) WHERE parent IS NOT NULL;

-- The queue of requests to replan. Each one's words stay in the run's notes.
CREATE TABLE replans (
    run_id bigint NOT NULL,
    id bigint NOT NULL,
    asked_by text NOT NULL CHECK (asked_by IN ('person', 'supervisor', 'final_check')),
    scope text NOT NULL CHECK (scope IN ('step', 'all')),
    open boolean NOT NULL,
    PRIMARY KEY (run_id, id),
    FOREIGN KEY (run_id, id) REFERENCES notes ON DELETE CASCADE
);
INSERT INTO replans
SELECT run_id, id,
    CASE WHEN author LIKE 'person%' THEN 'person' WHEN author = 'final check' THEN 'final_check' ELSE 'supervisor' END,
    coalesce(scope, 'all'), open
FROM notes WHERE kind = 'replan';
ALTER TABLE notes DROP scope, DROP open;


ALTER TABLE corrections DROP CONSTRAINT corrections_pkey;
CREATE UNIQUE INDEX corrections_by_item ON corrections (run_id, step, md5(identity));
