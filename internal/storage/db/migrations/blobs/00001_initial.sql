-- +goose Up
CREATE TABLE blobs (
    hash BLOB PRIMARY KEY, -- SHA-256 of data
    data BLOB NOT NULL
);
