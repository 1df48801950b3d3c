package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/berth/berth/internal/account"
	"github.com/berth/berth/internal/agent/catalog"
	"github.com/berth/berth/internal/agent/chat"
	"github.com/berth/berth/internal/agent/webhook"
	"github.com/berth/berth/internal/base/fault"
	"github.com/berth/berth/internal/base/ident"
	"github.com/berth/berth/internal/base/tenant"
	"github.com/berth/berth/internal/sandbox/fleet"
	"github.com/berth/berth/internal/sandbox/standalone"
	"github.com/berth/berth/internal/server/datadir"
	"github.com/berth/berth/internal/storage/checkpoint"
	"github.com/berth/berth/internal/storage/db"
	"github.com/berth/berth/internal/storage/fs/layer"
	"github.com/berth/berth/internal/storage/object/bucket"
	"github.com/berth/berth/internal/storage/object/pack"
	"github.com/berth/berth/internal/storage/snapshot"
	"github.com/berth/berth/internal/storage/upload"
)

// migrating is prefixed to the bucket's id in the database's owner record until the migration is complete.
const migrating = "migrating "

// A migration copies a single machine's data to a cluster.
type migration struct {
	dir            datadir.Dir
	source, target *db.DB
	inPlace        bool // With PostgreSQL, source and target may be one.
	bucket         *bucket.Bucket
	secret         string
	out            io.Writer
}

// Migrate copies the data of a stopped server to the cluster that cfg names, and reports to out. from is the URL
// of the server's PostgreSQL database, if that differs from the cluster's.
func Migrate(ctx context.Context, cfg Config, from string, out io.Writer) (err error) {
	url := cfg.variable("BERTH_DATABASE_URL")
	if url == "" || cfg.variable("BERTH_BLOB_URL") == "" {
		return errors.New("set BERTH_DATABASE_URL and BERTH_BLOB_URL to where the data is to go")
	}
	m := migration{secret: cfg.variable("BERTH_SECRET"), out: out, inPlace: from == "" || from == url}
	if m.dir, err = datadir.At(cfg.DataDir); err != nil {
		return err
	}
	if _, err := os.Stat(m.dir.Join(snapshot.BlobsFile)); err != nil {
		return fmt.Errorf("%s is not a single machine's data directory: name one with --data-dir", m.dir)
	}
	release, err := m.dir.Lock()
	if err != nil {
		return err
	}
	defer release()
	if m.bucket, err = openBucket(cfg); err != nil {
		return err
	}
	defer m.bucket.Close()
	if m.target, err = openPostgres(ctx, url); err != nil {
		return err
	}
	defer m.target.Close()
	if m.source, err = m.openSource(ctx, cmp.Or(from, url)); err != nil {
		return err
	}
	defer m.source.Close()
	if err := errors.Join(m.checkSaved(), m.checkSecret(ctx)); err != nil {
		return err
	}
	return m.run(ctx)
}

func (m migration) openSource(ctx context.Context, url string) (*db.DB, error) {
	if m.dir.DatabaseClaim() == "" {
		return db.Open(ctx, m.dir.Join(snapshot.DatabaseFile))
	}
	database, err := db.OpenPostgres(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("--from-database: %w", err)
	}
	if owner, err := database.Claim(ctx, ""); err != nil || owner != m.dir.DatabaseClaim() {
		err = cmp.Or(err, fmt.Errorf("the data directory %s has been migrated already, or has its chats in another database: name that with --from-database", m.dir))
		return nil, errors.Join(err, database.Close())
	}
	return database, nil
}

// checkSaved fails if any sandbox may have changes that are in no checkpoint.
func (m migration) checkSaved() error {
	entries, err := os.ReadDir(m.dir.Join("sandboxes"))
	for _, entry := range entries {
		if fleet.IsDirty(filepath.Join(m.dir.Join("sandboxes"), entry.Name())) {
			return fmt.Errorf("the sandbox %s has files that were not saved: start the server as before, stop it with SIGTERM, and try again", entry.Name())
		}
	}
	return err
}

// checkSecret refuses a BERTH_SECRET that cannot decrypt the tenants' model keys, webhooks, agents and sandboxes, or the chats' secrets.
func (m migration) checkSecret(ctx context.Context) error {
	tenants, err := m.source.Tenants(ctx)
	accounts := account.New(account.Config{DB: m.source, Secret: m.secret})
	for i := 0; i < len(tenants) && err == nil; i++ {
		ctx := tenant.With(ctx, tenants[i].ID)
		if _, err = accounts.ModelKeys(ctx); err == nil {
			err = cmp.Or(webhook.CheckSecret(ctx, m.source, m.secret), catalog.CheckSecret(ctx, m.source, m.secret), standalone.CheckSecret(ctx, m.source, m.secret))
		}
	}
	if err == nil {
		err = chat.CheckSecret(ctx, m.source, m.secret)
	}
	if fault.Unconfigured.Is(err) {
		return fmt.Errorf("the tenants' model keys, their webhooks, their agents, their sandboxes or the chats' secrets do not open: set BERTH_SECRET to what the server had, or if it had none, to the content of %s", m.dir.Join("secret"))
	}
	return err
}

func (m migration) run(ctx context.Context) error {
	owner, id, err := m.claim(ctx)
	if err != nil {
		return err
	}
	if err := m.copyFiles(ctx); err != nil {
		return err
	}
	if owner != m.dir.DatabaseClaim() {
		counts, err := m.source.CopyTo(ctx, m.target)
		if err != nil {
			return err
		}
		for _, table := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(m.out, "Copied and compared %d rows of %s\n", counts[table], table)
		}
	}
	if err := m.target.Transfer(ctx, owner, id); err != nil {
		return err
	}
	fmt.Fprintf(m.out, "Migrated and verified. Start each node with a new data directory, and with the server's BERTH_TOKEN and BERTH_SECRET.\n"+
		"If it had none, they are in %s and %s.\n", m.dir.Join("token"), m.dir.Join("secret"))
	return nil
}

// claim reserves the target and the bucket. It returns the target's owner until the work is done, and the bucket's id.
func (m migration) claim(ctx context.Context) (owner, id string, _ error) {
	marker, err := pack.Marker(ctx, m.bucket)
	if err != nil {
		return "", "", fmt.Errorf("BERTH_BLOB_URL: %w", err)
	}
	if marker == "" {
		owner = migrating + ident.New("bucket")
	}
	if owner, err = m.target.Claim(ctx, owner); err != nil {
		return "", "", err
	}
	id, ours := strings.CutPrefix(owner, migrating)
	switch {
	case owner == "":
		return "", "", fmt.Errorf("%s has other data: choose an empty bucket or prefix", m.bucket)
	case owner == m.dir.DatabaseClaim() && m.inPlace: // Unless in place, the target is a copy that may be stale.
		id = "bucket_" + owner
	case !ours:
		return "", "", errors.New("BERTH_DATABASE_URL names a database that has data already: choose an empty one")
	}
	return owner, id, pack.Mark(ctx, m.bucket, id)
}

func (m migration) copyFiles(ctx context.Context) error {
	names, err := m.source.Checkpoints(ctx)
	if err != nil {
		return err
	}
	layers, err := m.layers(ctx)
	if err != nil {
		return err
	}
	blobs, err := db.OpenBlobs(ctx, m.dir.Join(snapshot.BlobsFile))
	if err != nil {
		return err
	}
	defer blobs.Close()
	err = m.withBucket(ctx, func(dest *checkpoint.Store, packs *pack.Store) error {
		holder := ident.New("migration")
		defer packs.Unpin(holder)
		for _, id := range layers {
			source := checkpoint.Source{Dir: filepath.Join(m.dir.Join("layers"), id)}
			if err := dest.Save(ctx, source, func(name string) error { return m.target.AddLayer(ctx, holder, id, name) }); err != nil {
				return fmt.Errorf("copy %s: %w", source.Dir, err)
			}
		}
		return checkpoint.Explain(ctx, m.source, checkpoint.New(blobs, layer.HostFormat()).CopyTo(ctx, dest, names))
	})
	if err != nil {
		return err
	}
	err = m.withBucket(ctx, func(dest *checkpoint.Store, _ *pack.Store) error {
		copied, err := m.target.LayerCheckpoints(ctx, layers)
		if err != nil {
			return err
		}
		size, err := dest.Verify(ctx, slices.AppendSeq(slices.Clone(names), maps.Values(copied)))
		if err == nil {
			fmt.Fprintf(m.out, "Copied and read back %d layers and %d checkpoints: %s\n", len(copied), len(names), humanize.Bytes(uint64(size)))
		}
		return err
	})
	if err != nil {
		return err
	}
	return m.copyUploads(ctx)
}

// layers returns the ids of the layers that snapshots use.
func (m migration) layers(ctx context.Context) ([]string, error) {
	contents, err := m.source.Contents(ctx)
	ids := make(map[string]bool)
	for _, content := range contents {
		if content.Format != layer.HostFormat() {
			return nil, errors.New("the snapshots were made by another user: run berth migrate as the one that ran the server")
		}
		for _, l := range content.Layers {
			ids[l.ID] = true
		}
	}
	return slices.Sorted(maps.Keys(ids)), err
}

// withBucket calls f with the cluster's checkpoint store and an empty cache, so that f really reads from the bucket.
func (m migration) withBucket(ctx context.Context, f func(*checkpoint.Store, *pack.Store) error) error {
	dir, err := os.MkdirTemp("", "berth-migrate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is only a cache.
	packs, err := pack.Open(ctx, m.target, m.bucket, dir, 8*minPackCache)
	if err != nil {
		return err
	}
	defer packs.Close()
	return f(checkpoint.NewPacked(packs, layer.HostFormat()), packs)
}

func (m migration) copyUploads(ctx context.Context) error {
	from, err1 := upload.Open(ctx, m.dir.Join("uploads"))
	to, err2 := upload.OpenBucket(ctx, m.bucket)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	n, err := from.CopyTo(ctx, to)
	if err == nil {
		fmt.Fprintf(m.out, "Copied and read back %d uploads\n", n)
	}
	return err
}
