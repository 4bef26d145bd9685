-- One row, written by the first process that looks. A backup brings it along to where its marks no longer fit.
CREATE TABLE origin (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    marks jsonb NOT NULL,
    restore_noticed_at timestamptz    -- until a person accepts the restore
);
