package db

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

// migrate applies a schema's migrations that db lacks. It refuses a database
// that a later version has migrated, whose rows this one could misread.
func migrate(ctx context.Context, db *sql.DB, dialect goose.Dialect, schema string) error {
	files, err := fs.Sub(migrations, "migrations/"+schema)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	found, known, err := provider.GetVersions(ctx)
	if err == nil && found > known {
		return fmt.Errorf("its schema has version %d, and this berth knows only up to %d: upgrade berth", found, known)
	}
	return err
}
