package main

import (
	"errors"
	"os"
	"strings"
)

// variable returns one of the environment's, less the white space that comes with a secret from a file.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// isSet reports whether the environment has a variable, even an empty one.
func isSet(name string) bool {
	_, set := os.LookupEnv(name)
	return set
}

// setUnset sets those of some variables that are not set already.
func setUnset(env map[string]string) (err error) {
	for name, value := range env {
		if !isSet(name) {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
