package main

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth/berth/internal/server/config"
	tb "github.com/berth/berth/internal/testbed"
)

// commands returns every command that a user can run.
func commands(t *testing.T) (all []*cobra.Command) {
	t.Setenv("XDG_DATA_HOME", "")
	t.Setenv("HOME", "~")
	root := rootCommand(newOptions())
	root.InitDefaultCompletionCmd()
	var walk func(*cobra.Command)
	walk = func(parent *cobra.Command) {
		for _, cmd := range parent.Commands() {
			if all = append(all, cmd); cmd.Name() != "completion" {
				walk(cmd)
			}
		}
	}
	walk(root)
	return all
}

func flags(set *pflag.FlagSet) (list []*pflag.Flag) {
	set.VisitAll(func(f *pflag.Flag) { list = append(list, f) })
	return list
}

// configKeys returns the keys of a table of berth.toml, each with the kind of value that it takes.
func configKeys(prefix string, typ reflect.Type) map[string]string {
	keys := make(map[string]string)
	for _, field := range reflect.VisibleFields(typ) {
		name, value := field.Tag.Get("toml"), field.Type
		if name == "" || name == "-" {
			continue
		}
		if value.Kind() == reflect.Map && value.Elem().Kind() == reflect.Struct {
			name += ".NAME"
		}
		for value.Kind() == reflect.Pointer || (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Elem().Kind() == reflect.Struct {
			value = value.Elem()
		}
		if value.Kind() == reflect.Struct && value != reflect.TypeFor[config.Duration]() && !decodesItself(value) {
			for key, kind := range configKeys(prefix+name+".", value) {
				if field.Type.Kind() == reflect.Slice {
					kind += ", in a list of tables"
				}
				keys[key] = kind
			}
		} else {
			keys[prefix+name] = tomlKind(value)
		}
	}
	return keys
}

// decodesItself reports whether a type decides which values it takes. An agent's table is read by way of JSON.
func decodesItself(typ reflect.Type) bool {
	return reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// tomlKind names what a file may give for a Go type, whatever that is called.
func tomlKind(typ reflect.Type) string {
	switch kind := typ.Kind(); {
	case typ == reflect.TypeFor[config.Duration]():
		return "duration"
	case kind == reflect.Slice && reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "string, or list of " + tomlKind(typ.Elem())
	case decodesItself(typ):
		return "any"
	case kind == reflect.Slice:
		return "list of " + tomlKind(typ.Elem())
	case kind == reflect.Map:
		return "table of " + tomlKind(typ.Elem())
	case kind == reflect.Interface:
		return "any"
	default:
		return strings.TrimSuffix(kind.String(), "64")
	}
}

// awsVariables are read by AWS's SDK. The bucket's tests show their effect.
var awsVariables = []string{
	"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "AWS_PROFILE",
	"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
	"AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
}

// variables returns the names of the variables that the product reads, other than those of flags.
func variables(t *testing.T) []string {
	names := slices.Clone(awsVariables)
	read := regexp.MustCompile(`(?:[eE]nv|variable)\("([A-Z0-9_]+)"|"([A-Z_]+_(?:API_KEY|BASE_URL))"`)
	for _, dir := range []string{"cmd", "internal"} {
		tb.Check(t, filepath.WalkDir(tb.InRepository(t, dir), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".go") && !regexp.MustCompile(`test(bed)?/[^/]*$|_test\.go$`).MatchString(path) {
				for _, match := range read.FindAllStringSubmatch(string(tb.Must(os.ReadFile(path))(t)), -1) {
					names = append(names, cmp.Or(match[1], match[2]))
				}
			}
			return err
		}))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestReleasedCommands(t *testing.T) {
	var facts []string
	for _, cmd := range commands(t) {
		for _, name := range append([]string{cmd.Name()}, cmd.Aliases...) {
			facts = append(facts, cmd.Parent().CommandPath()+" "+name)
		}
		for _, f := range slices.Concat(flags(cmd.LocalFlags()), flags(cmd.InheritedFlags())) {
			facts = append(facts, fmt.Sprintf("%s --%s, with a value: %t", cmd.CommandPath(), f.Name, f.NoOptDefVal == ""))
			if f.Shorthand != "" {
				facts = append(facts, fmt.Sprintf("%s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name))
			}
		}
	}
	for key, kind := range configKeys("", reflect.TypeFor[config.File]()) {
		facts = append(facts, "key "+key+": "+kind)
	}
	for _, name := range variables(t) {
		facts = append(facts, "variable "+name)
	}
	tb.Promised(t, "commands.txt", facts)
}

// generated checks the part of a page between its two marks, or under "make docs" writes it.
func generated(t *testing.T, page, want string) string {
	path := tb.InRepository(t, page)
	const begin, end = "<!-- Generated by \"make docs\". -->\n", "<!-- End of the generated part. -->\n"
	before, rest, _ := strings.Cut(string(tb.Must(os.ReadFile(path))(t)), begin)
	got, after, _ := strings.Cut(rest, end)
	if os.Getenv("BERTH_WRITE_DOCS") != "" {
		tb.Check(t, os.WriteFile(path, []byte(before+begin+want+end+after), 0o644))
	} else {
		tb.Equal(t, page+`, which "make docs" writes`, got, want)
	}
	return before + after
}

func flagTable(list []*pflag.Flag) string {
	if len(list) == 0 {
		return ""
	}
	table := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	for _, f := range list {
		_, usage := pflag.UnquoteUsage(f)
		value := "`" + regexp.MustCompile(`([hm])(0m)?0s$`).ReplaceAllString(f.DefValue, "$1") + "`"
		if slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			value = ""
		}
		name := "`--" + f.Name + "`"
		if f.Shorthand != "" {
			name += ", `-" + f.Shorthand + "`"
		}
		table += fmt.Sprintf("| %s | %s | %s |\n", name, value, strings.NewReplacer("|", `\|`, "*", `\*`).Replace(usage))
	}
	return table
}

func TestCommandReference(t *testing.T) {
	var text strings.Builder
	for _, cmd := range commands(t) {
		own := flags(cmd.LocalFlags())
		if cmd.Name() == "serve" { // Its settings have a page of their own.
			own = slices.DeleteFunc(own, func(f *pflag.Flag) bool { return newOptions().flags.Lookup(f.Name) != nil })
		}
		about := cmd.Short
		if len(cmd.Aliases) > 0 {
			about += ". Also named `" + strings.Join(cmd.Aliases, "` and `") + "`"
		}
		fmt.Fprintf(&text, "\n### `%s %s`\n\n%s.\n%s", cmd.Parent().CommandPath(), cmd.Use, about, flagTable(own))
	}
	generated(t, "docs/commands.md", text.String()+"\n")
}

func TestConfigurationReference(t *testing.T) {
	commands(t)
	settings := flags(newOptions().flags)
	page := generated(t, "docs/configuration.md", flagTable(settings)+"\n")
	for _, name := range variables(t) {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("the page lacks the variable %s", name)
		}
		if (strings.HasSuffix(name, "_API_KEY") || strings.HasSuffix(name, "_BASE_URL")) && !config.IsOwnVariable(name) {
			t.Errorf("a .env cannot set %s", name)
		}
	}

	want := []string{"server.config"}
	for key := range configKeys("", reflect.TypeFor[config.File]()) {
		table, name := key[:strings.LastIndex(key, ".")], key[strings.LastIndex(key, ".")+1:]
		if table == "server" {
			want = append(want, key)
		} else if !regexp.MustCompile(`(?m)^\| .\[+` + regexp.QuoteMeta(table) + `\]+. \|.*` + "`" + name + "`").MatchString(page) {
			t.Errorf("the page lacks %s in the row of [%s]", name, table)
		}
	}
	var got []string
	for _, f := range settings {
		got = append(got, "server."+strings.ReplaceAll(f.Name, "-", "_"))
	}
	tb.Equal(t, "the settings, as keys of berth.toml", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}
