-- The keys of the rows that `write_rows` has put into a user's table, so that `prune` deletes no others.
CREATE TABLE written_keys (
    lineage uuid NOT NULL,
    target uuid NOT NULL,             -- a hash of the connection and the table
    hash uuid NOT NULL,
    added_by uuid NOT NULL,           -- the try; one that is refused takes its keys back
    step text NOT NULL,
    key text NOT NULL,
    PRIMARY KEY (lineage, target, hash)
);

ALTER TABLE schedules ADD incremental boolean NOT NULL DEFAULT false, ADD keep integer CHECK (keep > 0);
UPDATE runs SET job_name = 'schedule ' || substr(created_by, 10)
WHERE job_name IS NULL AND parent IS NULL AND created_by LIKE 'schedule:%';
