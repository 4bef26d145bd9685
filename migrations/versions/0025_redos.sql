-- A row that a person wants asked anew. It takes no reply from before `round`, whatever starts it over meanwhile.
CREATE TABLE redos (
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    step text NOT NULL,
    identity uuid NOT NULL,           -- the MD5 of the row's, which holds in a fork too
    round bigint NOT NULL,
    PRIMARY KEY (run_id, step, identity)
);
