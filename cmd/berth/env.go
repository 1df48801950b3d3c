package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// variable returns an environment variable without surrounding white space, which secrets read from files often have.
func variable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// isSet reports whether the environment has a variable, even an empty one.
func isSet(name string) bool {
	_, set := os.LookupEnv(name)
	return set
}

// setUnset sets each variable of env that the environment does not already have.
func setUnset(env map[string]string) (err error) {
	for name, value := range env {
		if !isSet(name) {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}

// parseEnv reads the values of --env.
func parseEnv(entries []string) (map[string]string, error) {
	env := make(map[string]string)
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if !ok {
			return nil, fmt.Errorf("--env %q is not NAME=VALUE", entry)
		}
		env[name] = value
	}
	return env, nil
}
