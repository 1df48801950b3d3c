-- +goose Up
ALTER TABLE turns ADD COLUMN timeline TEXT NOT NULL DEFAULT ''; -- JSON: what its events do not tell of its time, and its trace
ALTER TABLE model_calls ADD COLUMN requested TEXT NOT NULL DEFAULT ''; -- the name by which the provider was asked for the model
