-- A query that says `run_id + 0` cannot take the index of all the run's approvals instead.
CREATE INDEX approvals_pending_by_run ON approvals ((run_id + 0), id) WHERE status = 'pending';
