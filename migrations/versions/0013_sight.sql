-- A step over a step used to see only that step's result. While such a step keeps its action, what it paid for stands.
ALTER TABLE steps ADD action_without_input text;
UPDATE steps SET action_without_input = spec->>'action' WHERE spec->>'for_each' IS NOT NULL AND spec->'show' IS NULL;
