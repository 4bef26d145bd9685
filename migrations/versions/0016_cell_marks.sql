ALTER TABLE written_keys ADD marks jsonb;   -- by column, hashes of what was last written there
