// Storage starts a PostgreSQL and an S3 server for the SDK's tests. It prints the variables that give them to a cluster,
// as one line of JSON, and stops them when its input ends.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"testing"

	"github.com/berth/berth/internal/testbed"
)

func main() {
	err := testbed.Outside(context.Background(), func(t testing.TB) error {
		env := append(testbed.NewS3(t).NewBucket(t), "BERTH_DATABASE_URL="+testbed.NewPostgres(t).NewDatabase(t))
		if err := json.NewEncoder(os.Stdout).Encode(env); err != nil {
			return err
		}
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
