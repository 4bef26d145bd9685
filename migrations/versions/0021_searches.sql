-- What the search for a step's candidates found, in parts. It takes minutes at size, so no later worker repeats it.
CREATE TABLE searches (
    run_id bigint NOT NULL,
    step text NOT NULL,
    part integer NOT NULL,
    subject text NOT NULL,    -- a hash of both tables, and of the options that decide the search
    content bytea NOT NULL,
    PRIMARY KEY (run_id, step, part),
    FOREIGN KEY (run_id, step) REFERENCES steps ON DELETE CASCADE
);
