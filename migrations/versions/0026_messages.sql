ALTER TABLE messages ADD identity text;    -- of a row without a key of its own, whose number may change
