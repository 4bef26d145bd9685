-- An archive is kept as its members, and has no content of its own.
ALTER TABLE files ALTER blob DROP NOT NULL;
CREATE TABLE archive_members (
    file text NOT NULL REFERENCES files ON DELETE CASCADE,
    position integer NOT NULL,
    path text NOT NULL,
    size bigint NOT NULL,
    blob text NOT NULL,
    fault json,                       -- why it could not be unpacked; its content is then empty
    PRIMARY KEY (file, position)
);
CREATE INDEX archive_members_by_blob ON archive_members (blob);

-- A file's text, under a hash of all that decided it. A row never changes.
CREATE TABLE readings (id text PRIMARY KEY, blob text NOT NULL REFERENCES blobs ON DELETE CASCADE, draft json NOT NULL);
CREATE INDEX readings_by_blob ON readings (blob);

-- One picture of text in a file: either what an engine made of it, or the job that will.
CREATE TABLE scans (
    blob text NOT NULL REFERENCES blobs ON DELETE CASCADE,
    engine text NOT NULL,
    id text NOT NULL,
    result json,
    job_id bigint,
    run_id bigint,                    -- who asked first
    turn integer,                     -- its job's priority
    PRIMARY KEY (blob, engine, id),
    CHECK ((result IS NULL) = (job_id IS NOT NULL))
);
CREATE INDEX scans_waiting ON scans (run_id, turn) WHERE job_id IS NOT NULL;
CREATE INDEX scans_by_turn ON scans (turn) WHERE job_id IS NOT NULL;
CREATE TABLE scanners (worker_id bigint PRIMARY KEY REFERENCES procrastinate_workers ON DELETE CASCADE);

ALTER TABLE items ADD reading text,   -- the text that it was given, where that is kept
    ADD unread json,                  -- what of its file it was not given
    ADD ocr boolean NOT NULL DEFAULT false;
CREATE INDEX items_unread ON items (run_id, step) WHERE unread IS NOT NULL;
