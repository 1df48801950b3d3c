package config

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)

// ReadEnv reads a .env file. An error gives the line but not its text, which may be a key.
func ReadEnv(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if env, ok := parseEnv(string(text)); ok {
		return env, nil
	}
	// A quoted value may span lines, so the fault follows the longest start that parses.
	lines := strings.SplitAfter(string(text), "\n")
	good := len(lines) - 1
	for ; good > 0; good-- {
		if _, ok := parseEnv(strings.Join(lines[:good], "")); ok {
			break
		}
	}
	return nil, fmt.Errorf("%s:%d: this line is not NAME=value, or has a quote that is not closed", path, good+1)
}

func parseEnv(text string) (map[string]string, bool) {
	// godotenv would expand a "$" in a token, so it is hidden as NUL, which the text cannot have.
	env, err := godotenv.Unmarshal(strings.ReplaceAll(text, "$", "\x00") + "\n")
	for name, value := range env {
		env[name] = strings.ReplaceAll(value, "\x00", "$")
		if !variableName.MatchString(name) {
			return nil, false
		}
	}
	return env, err == nil
}
