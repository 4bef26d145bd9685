ALTER TABLE runs RENAME job_id TO lease_id;
ALTER TABLE reservations RENAME job_id TO lease_id;
ALTER TABLE claims RENAME job_id TO lease_id;
