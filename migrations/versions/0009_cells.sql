ALTER TABLE items ADD states jsonb,   -- of each cell, by field
    ADD reviewed json;                -- for the cells that a person has settled: who, and the model's own cell

CREATE TABLE cell_counts (
    run_id bigint NOT NULL,
    step text NOT NULL,
    state text NOT NULL,
    n integer NOT NULL,
    PRIMARY KEY (run_id, step, state)
) WITH (fillfactor = 20);
-- An item is made without cells, so inserts count nothing.
CREATE FUNCTION count_cells() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        INSERT INTO cell_counts
        SELECT run_id, step, value, -count(*) FROM went, jsonb_each_text(states) GROUP BY 1, 2, 3
        ON CONFLICT (run_id, step, state) DO UPDATE SET n = cell_counts.n + excluded.n;
    ELSE
        INSERT INTO cell_counts
        SELECT run_id, step, value, sum(n) FROM (
            SELECT run_id, step, states, 1 AS n FROM came UNION ALL SELECT run_id, step, states, -1 FROM went
        ) moves, jsonb_each_text(states) GROUP BY 1, 2, 3 HAVING sum(n) <> 0
        ON CONFLICT (run_id, step, state) DO UPDATE SET n = cell_counts.n + excluded.n;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER count_cell_deletes AFTER DELETE ON items REFERENCING OLD TABLE AS went
    FOR EACH STATEMENT EXECUTE FUNCTION count_cells();
CREATE TRIGGER count_cell_updates AFTER UPDATE ON items REFERENCING OLD TABLE AS went NEW TABLE AS came
    FOR EACH STATEMENT EXECUTE FUNCTION count_cells();

-- Runs from before cells get their states, and their corrections are moved, by code: see `core/runs/without_cells.py`.
ALTER TABLE runs ADD lacks_cells boolean NOT NULL DEFAULT true,
    ADD bare_results boolean NOT NULL DEFAULT true,  -- later steps see results without quotes, as they were paid for
    ADD accepted boolean NOT NULL DEFAULT false;     -- it had ended well, and only goes on to take in corrections
ALTER TABLE runs ALTER lacks_cells SET DEFAULT false, ALTER bare_results SET DEFAULT false;
CREATE INDEX runs_without_cells ON runs (id) WHERE lacks_cells;
ALTER TABLE corrections RENAME TO whole_corrections;

CREATE TABLE corrections (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    step text NOT NULL,
    identity text NOT NULL,
    field text NOT NULL,
    key text NOT NULL,
    source text NOT NULL,             -- what the step ran over, to know it by under another id
    content json NOT NULL,            -- a hash of each part of what the item was made from
    wording text NOT NULL,            -- a hash of how the cell was asked for
    state text NOT NULL CHECK (state IN ('corrected', 'confirmed')),
    value json NOT NULL,
    own json,
    author text NOT NULL,
    set_aside text                    -- why it does not apply
);
CREATE UNIQUE INDEX corrections_by_cell ON corrections (run_id, step, md5(identity), md5(field));
CREATE INDEX corrections_set_aside ON corrections (run_id) WHERE set_aside IS NOT NULL;
