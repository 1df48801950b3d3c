package main

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/config"
)

// variable returns one of the environment's, less the white space that comes with a secret from a file.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// clustered reports whether the server is one node of many, with its files in a bucket.
func clustered() bool { return variable("BERTH_BLOB_URL") != "" }

var ownVariable = regexp.MustCompile(`^(BERTH_\w+|AGENT_TYPE|SANDBOX_SNAPSHOT_ID|\w+_API_KEY|\w+_BASE_URL)$`)

// loadEnv sets berth's variables from a .env file, where they are not set
// already. The rest, AWS's included, are an app's, and some would steer the programs that berth runs on the host.
func loadEnv(path string, file *config.File) error {
	if info, err := os.Stat(path); err != nil || info.IsDir() { // Python's virtual environments go by this name too.
		return nil //nolint:nilerr // The file is optional.
	}
	env, err := config.ReadEnv(path)
	for name, value := range env {
		isToken := slices.Contains(file.TokenVariables(), name)
		if _, set := os.LookupEnv(name); !set && (isToken || ownVariable.MatchString(name)) {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
