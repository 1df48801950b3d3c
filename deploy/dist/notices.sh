#!/bin/bash
# Prints the licences of all that is compiled into berth for GOOS and GOARCH. Run it in the repository's root.
set -euo pipefail
export LC_ALL=C
shopt -s nullglob nocaseglob

packages=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}	{{.Dir}}	{{$.Dir}}{{end}}{{end}}' ./cmd/berth)

echo "berth is built with the software below, and with Go's standard library, whose licence is that of golang.org/x/sys."
echo "The source of each Go module is unchanged, and \"go mod download MODULE@VERSION\" fetches it."
# A package may have a licence of its own, so look in each directory from there up to its module's.
while IFS=$'\t' read -r module top dir; do
	found=''
	while [[ $dir == "$top"* ]]; do
		for file in "$dir"/{licen[cs]e,copying,notice,patents}*; do
			[[ -f $file && $file != *.go ]] || continue
			printf '%s\t%s\n' "$module${file#"$top"}" "$file"
			found=yes
		done
		dir=${dir%/*}
	done
	[ -n "$found" ] || { echo "$module has no licence file" >&2; exit 1; }
done <<<"$packages" | sort -u | while IFS=$'\t' read -r name file; do
	printf '\n== %s\n\n' "$name"
	cat "$file"
done

# Only a server has the console.
if [ "$(go env GOOS)" = linux ]; then
	echo
	cat internal/api/console/dist/licenses.txt
fi
