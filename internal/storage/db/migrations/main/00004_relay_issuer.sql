-- +goose Up
ALTER TABLE relay_sessions ADD COLUMN issuer TEXT NOT NULL DEFAULT ''; -- the key or sign-in that it ends with, signed
