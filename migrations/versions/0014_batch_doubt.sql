-- From then on the provider can accept no batch of that file, though it may yet list one that it accepted before.
ALTER TABLE batches ADD withdrawn_at timestamptz;

CREATE INDEX batch_lines_by_reservation ON batch_lines (reservation) WHERE fault IS NULL;
