// Package released holds what releases have promised. docs/compatibility.md says which test guards each file.
package released

import (
	"crypto/sha256"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	tb "github.com/berth/berth/internal/testbed"
)

func TestReleasedGoAPI(t *testing.T) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		file, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(file)))
	})
	var facts []string
	for _, path := range []string{"github.com/berth/berth", "github.com/berth/berth/event"} {
		scope := tb.Must(compiled.Import(path))(t).Scope()
		for _, name := range scope.Names() {
			if token.IsExported(name) {
				facts = append(facts, describe(scope.Lookup(name))...)
			}
		}
	}
	tb.Promised(t, "go.txt", facts)
}

// describe lists what a program may rely on of an exported name.
func describe(obj types.Object) []string {
	name := obj.Pkg().Name() + "." + obj.Name()
	switch obj := obj.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(obj.Type()), obj.Val().ExactString())}
	case *types.TypeName:
		return describeType(name, obj.Type())
	case *types.Var:
		return []string{name + " var " + spell(obj.Type())}
	default:
		return []string{name + " " + spell(obj.Type())}
	}
}

func describeType(name string, typ types.Type) (facts []string) {
	switch under := typ.Underlying().(type) {
	case *types.Struct:
		facts = append(facts, name+" type struct")
		for i := range under.NumFields() {
			if field := under.Field(i); field.Exported() {
				key, _, _ := strings.Cut(reflect.StructTag(under.Tag(i)).Get("json"), ",")
				facts = append(facts, fmt.Sprintf("%s.%s field %s, json %q", name, field.Name(), spell(field.Type()), key))
			}
		}
	default: // An interface is spelled whole, since a new method would break those who implement it.
		facts = append(facts, name+" type "+spell(under))
	}
	for receiver, typ := range map[string]types.Type{"value": typ, "pointer": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(typ).Methods() {
			if method.Obj().Exported() {
				facts = append(facts, fmt.Sprintf("%s.%s on a %s: %s", name, method.Obj().Name(), receiver, spell(method.Type())))
			}
		}
	}
	return facts
}

// spell writes a type without its parameters' names, which are free to change.
func spell(typ types.Type) string {
	if sig, ok := typ.(*types.Signature); ok && sig.TypeParams() == nil {
		typ = types.NewSignatureType(nil, nil, nil, unnamed(sig.Params()), unnamed(sig.Results()), sig.Variadic())
	}
	return types.TypeString(typ, (*types.Package).Name)
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	var vars []*types.Var
	for v := range tuple.Variables() {
		vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(vars...)
}

// A database that has had a migration never runs it again, so an edit would reach only new databases.
func TestReleasedMigrations(t *testing.T) {
	const dir = "../internal/storage/db/migrations/"
	var facts []string
	for _, path := range tb.Must(filepath.Glob(dir + "*/*.sql"))(t) {
		facts = append(facts, fmt.Sprintf("%s has SHA-256 %x", strings.TrimPrefix(path, dir), sha256.Sum256(tb.Must(os.ReadFile(path))(t))))
	}
	tb.Promised(t, "migrations.txt", facts)
}
