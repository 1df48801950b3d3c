#!/bin/bash
# "make dist": build.sh DIRECTORY adds the archives, the Debian packages and SHA256SUMS to the SDK's tarball there.
# The same commit and the same tools give the same bytes.
set -euo pipefail
umask 022
export LC_ALL=C TZ=UTC CGO_ENABLED=0 GOFLAGS=-buildvcs=false GOAMD64=v1 GOARM64=v8.0

fail() { echo "make dist: $*" >&2; exit 1; }

# stamp DIRECTORY gives its files the commit's time, and modes that no umask has shaped.
stamp() {
	chmod -R u=rwX,go=rX "$1"
	find "$1" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
}

# compile OS ARCH puts that platform's binary in $tree, unless it is there.
compile() {
	name=berth_${version}_$1_$2
	tree=$work/$name
	GOOS=$1 GOARCH=$2 scripts/build.sh "$tree/" -trimpath -ldflags "-s -w -X main.commit=$commit"
}

# furnish OS ARCH adds to $tree the rest of what an archive holds.
furnish() {
	GOOS=$1 GOARCH=$2 deploy/dist/notices.sh >"$tree/THIRD-PARTY.txt"
	cp -R LICENSE README.md CHANGELOG.md docs "$work/completions" "$tree"
	stamp "$tree"
}

# archive OS packs $tree.
archive() (
	cd "$work"
	if [ "$1" = windows ]; then
		find "$name" | sort | zip -qX -@ "$out/$name.zip"
	else
		tar --create --format=ustar --sort=name --owner=0 --group=0 --numeric-owner "$name" | gzip -n >"$out/$name.tar.gz"
	fi
)

# package ARCH makes a Debian package of $tree.
package() {
	local root=$work/package-$1 from=deploy/dist/debian
	local doc=$root/usr/share/doc/berth
	install -D "$tree/berth" "$root/usr/bin/berth"
	install -Dm 644 "$from/berth.service" "$root/usr/lib/systemd/system/berth.service"
	install -Dm 644 "$from/berth.env" "$root/etc/berth/berth.env"
	install -Dm 644 "$from/apparmor" "$root/usr/share/berth/apparmor"
	install -Dm 644 "$from/lintian-overrides" "$root/usr/share/lintian/overrides/berth"
	install -Dm 644 "$tree/completions/berth.bash" "$root/usr/share/bash-completion/completions/berth"
	install -Dm 644 "$tree/completions/berth.zsh" "$root/usr/share/zsh/vendor-completions/_berth"
	install -Dm 644 "$tree/completions/berth.fish" "$root/usr/share/fish/vendor_completions.d/berth.fish"
	install -Dm 644 "$from/copyright" "$doc/copyright"
	cp -R "$tree"/{README.md,CHANGELOG.md,THIRD-PARTY.txt,docs} "$doc"
	printf 'berth (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' "$version" "$version" \
		"$(sed -n 's/^Maintainer: //p' "$from/control")" "$(date -Rd "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$doc/changelog.gz"

	local kilobytes
	kilobytes=$(find "$root" -type f -printf '%s\n' | awk '{ sum += int(($1 + 1023) / 1024) } END { print sum }')
	install -Dt "$root/DEBIAN" "$from"/{postinst,prerm,postrm}
	sed "s/@VERSION@/$version/; s/@ARCH@/$1/; s/@SIZE@/$kilobytes/" "$from/control" >"$root/DEBIAN/control"
	echo /etc/berth/berth.env >"$root/DEBIAN/conffiles"
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	stamp "$root"
	chmod 600 "$root/etc/berth/berth.env"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/berth_${version}_$1.deb" >/dev/null
}

for tool in go git zip dpkg-deb; do
	command -v $tool >/dev/null || fail "it needs $tool"
done
out=$(realpath "$1")
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$(sed -n 's/^const release = "\(.*\)"$/\1/p' cmd/berth/version.go)
[ -f "$out/berth-sdk-$version.tgz" ] || fail "there is no berth-sdk-$version.tgz. Give sdk/package.json the version in cmd/berth/version.go"
commit=$(git rev-parse --short=12 HEAD) || fail "it needs a git checkout, for the commit and its time"
tag=$(git tag --points-at HEAD --list 'v[0-9]*' | sort -V | tail -n 1)
[[ -z $tag || $tag = "v$version" ]] || fail "this commit is tagged $tag, but cmd/berth/version.go says $version"
if [ -n "$(git status --porcelain)" ]; then commit+=.dirty; elif [ -n "$tag" ]; then commit=''; fi
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}

mkdir "$work/completions"
compile linux "$(go env GOHOSTARCH)"
for shell in bash zsh fish powershell; do
	(cd "$work" && env -i "$tree/berth" completion $shell >"completions/berth.${shell/powershell/ps1}")
done

rm -f "$out"/{berth_*,SHA256SUMS}
for os in linux darwin windows; do
	for arch in amd64 arm64; do
		echo "$os/$arch"
		compile $os $arch
		furnish $os $arch
		archive $os
		if [ $os = linux ]; then package $arch; fi
	done
done
cd "$out"
sha256sum berth_* "berth-sdk-$version.tgz" >SHA256SUMS
