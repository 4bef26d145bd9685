-- What it takes to make a logged word stand again, and who did that.
ALTER TABLE correction_log ADD content json, ADD entries json, ADD restored_by text;
UPDATE correction_log l SET content = c.content, entries = c.entries FROM corrections c
WHERE (c.run_id, c.step, c.identity, c.field, c.made_at) = (l.run_id, l.step, l.identity, l.field, l.made_at);

-- The thread that each firing refreshes, where the schedule did not start it.
ALTER TABLE schedules ADD run_id bigint UNIQUE REFERENCES runs;

CREATE INDEX items_with_bad_input ON items (run_id, step) WHERE error->>'kind' = 'input';
