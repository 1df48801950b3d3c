package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.]*$`)
	modelKey     = regexp.MustCompile(`^(CODEX|OPENAI|GEMINI|ANTHROPIC)_API_KEY$`)
	ownVariable  = regexp.MustCompile(`^(BERTH_\w+|AGENT_TYPE|SANDBOX_SNAPSHOT_ID|(OPENAI|GOOGLE_GEMINI|ANTHROPIC)_BASE_URL)$`)
)

// IsOwnVariable reports whether berth reads a variable from .env. The others, including AWS's, belong to the
// user's app, and some would change how programs that berth runs on the host behave.
func IsOwnVariable(name string) bool {
	return name != "BERTH_CONFIG" && (ownVariable.MatchString(name) || modelKey.MatchString(name))
}

// IsVariableName reports whether a .env could set a variable of this name.
func IsVariableName(name string) bool { return variableName.MatchString(name) }

// EnvPath returns the path of the .env beside the file.
func (f *File) EnvPath() string { return filepath.Join(filepath.Dir(f.Path), ".env") }

// Env returns what that .env, if there is one, gives for berth's own variables and for those that the file names.
func (f *File) Env() (map[string]string, error) {
	if info, err := os.Stat(f.EnvPath()); err != nil || info.IsDir() { // Python's virtual environments go by this name too.
		return nil, nil //nolint:nilerr // The file is optional.
	}
	env, err := ReadEnv(f.EnvPath())
	maps.DeleteFunc(env, func(name, value string) bool {
		return value == "" || !IsOwnVariable(name) && !slices.Contains(f.TokenVariables(), name)
	})
	return env, err
}

// ReadEnv reads a .env file. An error gives the line but not its text, which may be a key.
func ReadEnv(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	if env, ok := parseEnv(string(text)); ok {
		return env, nil
	}
	// A quoted value may span lines, so the bad line is the one after the longest prefix that parses.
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
