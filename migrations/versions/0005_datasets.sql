-- An input's rows are a dataset, which runs hold under a name: a fork shares its parent's, and copies nothing.
CREATE TABLE datasets (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    lineage text NOT NULL,
    fingerprint text                  -- of what it was read from; the same one would give the same rows
);
CREATE TABLE run_inputs (
    run_id bigint NOT NULL REFERENCES runs,
    name text NOT NULL,
    dataset bigint NOT NULL REFERENCES datasets,
    PRIMARY KEY (run_id, name)
);
CREATE INDEX run_inputs_by_dataset ON run_inputs (dataset);

CREATE TABLE dataset_rows (
    dataset bigint NOT NULL,
    position integer NOT NULL,
    size integer NOT NULL,
    key text NOT NULL,
    identity text,                    -- where the key is only a position: the content, and which repeat of it
    value json,
    shared uuid,                      -- in place of the value, its hash in `shared_rows`
    blob text
);
-- The long rows of a source that is read again and again, each kept once for its lineage.
CREATE TABLE shared_rows (hash uuid PRIMARY KEY, value json NOT NULL);
-- The files that a dataset fetched from a connection. The stamp changes when the file does.
CREATE TABLE fetched_files (
    dataset bigint NOT NULL,
    stamp uuid NOT NULL,
    blob text NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (dataset, stamp)
);
CREATE INDEX fetched_files_by_stamp ON fetched_files (stamp);
CREATE INDEX fetched_files_by_blob ON fetched_files (blob);

WITH named AS MATERIALIZED (
    SELECT nextval(pg_get_serial_sequence('datasets', 'id')) AS dataset, run_id, name, lineage
    FROM (SELECT DISTINCT run_id, name FROM inputs) i JOIN runs r ON r.id = run_id
), made AS (
    INSERT INTO datasets (id, lineage) OVERRIDING SYSTEM VALUE SELECT dataset, lineage FROM named
)
INSERT INTO run_inputs SELECT run_id, name, dataset FROM named;
INSERT INTO dataset_rows (dataset, position, size, key, identity, value, blob)
SELECT dataset, position, size, key, identity, value, blob FROM inputs JOIN run_inputs USING (run_id, name);
DROP TABLE inputs;
ALTER TABLE dataset_rows ADD PRIMARY KEY (dataset, position);
CREATE INDEX dataset_rows_by_blob ON dataset_rows (blob) WHERE blob IS NOT NULL;
CREATE INDEX dataset_rows_by_shared ON dataset_rows (shared) WHERE shared IS NOT NULL;

-- It is inlined, and unlike a view's join it leaves the planner no way but the key.
CREATE FUNCTION input_rows(run bigint, input text)
RETURNS TABLE ("position" integer, key text, identity text, value json, blob text, size integer)
LANGUAGE sql STABLE AS $$
    SELECT position, key, identity, coalesce(value, (SELECT s.value FROM shared_rows s WHERE hash = shared)), blob, size
    FROM dataset_rows WHERE dataset = (SELECT dataset FROM run_inputs WHERE run_id = run AND name = input)
$$;
