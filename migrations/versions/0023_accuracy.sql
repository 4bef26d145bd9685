CREATE TABLE audits (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    step text NOT NULL,
    seed text NOT NULL,               -- fixes the order in which rows are drawn
    size integer NOT NULL,
    rows integer NOT NULL CHECK (rows >= size),
    answers json NOT NULL,            -- by field, a hash of the model's values in all rows
    revision integer NOT NULL,
    round bigint NOT NULL,            -- the step's
    author text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX audits_by_run ON audits (run_id, id);

CREATE TABLE audit_rows (
    audit_id bigint NOT NULL REFERENCES audits ON DELETE CASCADE,
    rank integer NOT NULL,
    position integer NOT NULL,
    gold json,                        -- right values from a file, by field
    PRIMARY KEY (audit_id, rank)
);

-- A fork that asks only the judged rows of one step of its parent.
CREATE TABLE tryouts (
    run_id bigint PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    parent_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    was json NOT NULL,                -- the parent's step
    tried json NOT NULL,
    positions integer[] NOT NULL,
    audit_id bigint REFERENCES audits ON DELETE SET NULL
);
CREATE INDEX tryouts_by_parent ON tryouts (parent_id);
CREATE INDEX tryouts_by_audit ON tryouts (audit_id);

-- Whether a row was among the most doubtful `share`. Forks share these, as they share the replies.
CREATE TABLE weighed_rows (
    lineage text NOT NULL,
    wording uuid NOT NULL,
    content uuid NOT NULL,
    share float8 NOT NULL,
    chosen boolean NOT NULL,
    PRIMARY KEY (lineage, wording, content)
);
