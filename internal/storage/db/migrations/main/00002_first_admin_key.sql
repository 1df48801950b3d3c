-- +goose Up

-- One row: a keyed hash of the admin key that a server was first started with; or ''. It tells when that key has been changed.
CREATE TABLE first_admin_key (hash TEXT NOT NULL);
INSERT INTO first_admin_key (hash) VALUES ('');
