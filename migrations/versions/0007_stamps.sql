ALTER TABLE item_counts ADD stamp bigint NOT NULL DEFAULT nextval('rounds');
CREATE TRIGGER stamp_counts BEFORE UPDATE ON item_counts FOR EACH ROW EXECUTE FUNCTION stamp_step();
-- `+ 0` keeps every look-up by key away from these.
CREATE INDEX item_counts_by_stamp ON item_counts ((run_id + 0), stamp);
CREATE INDEX steps_by_stamp ON steps ((run_id + 0), stamp);
