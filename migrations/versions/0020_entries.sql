-- For a list: what people said of its single entries and gaps. `value` is then the list that this gave at the time.
ALTER TABLE corrections ADD entries json;
