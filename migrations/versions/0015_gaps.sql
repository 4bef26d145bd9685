-- The items with a list that has gaps. A gap is kept in its cell's evidence, under a key that no text can spell.
CREATE INDEX items_with_gaps ON items (run_id, step) WHERE strpos(evidence::text, '"@gap":') > 0;
