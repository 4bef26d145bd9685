-- A thread keeps the readers that it began with: a better one would give other rows and texts, which it would pay for
-- and act on again. A lineage that has no row here has today's.
CREATE TABLE lineage_readers (lineage text PRIMARY KEY, version integer NOT NULL);
INSERT INTO lineage_readers SELECT DISTINCT lineage, 1 FROM runs;

-- The bytes of a path whose encoding was guessed, for an input that names its encoding.
ALTER TABLE archive_members ADD written text;

-- Workspaces share the text of a file, so it must not hold the name that one of them gave it.
UPDATE readings SET draft = regexp_replace(
    draft::text, '("label": ?"the body", ?"unread": ?")(?:[^"\\]|\\.)* is locked with', '\1It is locked with', 'g'
)::json WHERE draft::text LIKE '% is locked with a password%';
