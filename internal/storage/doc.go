// Package storage has no code. Its subpackages own berth's stored data: the SQL database (db), layers and
// checkpoints (snapshot, checkpoint), uploads (upload), the S3 bucket (object) and filesystem helpers (fs).
//
// Of berth's internal areas, storage may import only base. It stores the records of chats and
// sandboxes, but never runs one.
package storage
