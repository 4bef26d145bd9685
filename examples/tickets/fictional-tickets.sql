-- Fictional tickets of a fictional bicycle rental service.
CREATE TABLE tickets (id INTEGER PRIMARY KEY, email TEXT, status TEXT, subject TEXT, body TEXT);
INSERT INTO tickets (email, status, subject, body) VALUES
    ('rider1@fictional.example', 'open', 'Charged twice', 'One ride on Monday, two charges of 3.50 on my card.'),
    ('rider2@fictional.example', 'open', 'No brakes', 'The front brake of bike 412 does nothing. I left it at the pier.'),
    ('rider3@fictional.example', 'open', 'Blank map', 'Since the update the map shows no stations at all.'),
    ('rider4@fictional.example', 'closed', 'New phone number', 'The login code goes to a number that I no longer have.'),
    ('rider5@fictional.example', 'open', 'Dock will not lock', 'I am at the station now and the timer keeps running.'),
    ('rider6@fictional.example', 'open', 'Invoice', 'My employer needs an invoice for March with their tax number.'),
    ('rider7@fictional.example', 'closed', 'Saddle', 'The saddle of bike 88 sinks a little on every bump.'),
    ('rider8@fictional.example', 'open', 'A station for us', 'Would you put a station by the swimming pool?');
