# Makes the working directory a checkout of a repository, and prints the commit. A checkout that is there is brought up to date.
# Its arguments are the URL, the ref or "", the depth or "", and "submodules" or "".
url=$1 ref=$2 depth=$3 submodules=$4
no_such_ref=90 no_default=91

git() { command git -c advice.detachedHead=false -c init.defaultBranch=main -c gc.auto=0 "$@"; }
fetch() { git fetch --progress --force "$@" >&2; }
shallow_fetch() { fetch $history origin "$@"; }
listed() { printf '%s\n' "$refs" | cut -f2 | grep -qxF -e "$1"; }

refs=$(git ls-remote --symref -- "$url" HEAD ${ref:+"refs/heads/${ref#refs/heads/}" "refs/tags/${ref#refs/tags/}" "$ref"})
echo "Connected" >&2
default=$(printf '%s\n' "$refs" | sed -n 's|^ref: refs/heads/\(.*\)\tHEAD$|\1|p')
[ "$ref" != HEAD ] || ref=
branch=${ref:-$default} tag=${ref#refs/tags/}
branch=${branch#refs/heads/}

history=${depth:+--depth=$depth}
if [ -z "$depth" ] && [ -f .git/shallow ]; then
	history=--depth=2147483647 # git's word for all of it
fi
if [ -d .git/modules ]; then
	git submodule -q deinit --all --force # The new ref may not have them.
fi
git init -q
git config remote.origin.url "$url"
git config --replace-all remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'

if [ -z "$ref$refs" ]; then
	[ -z "$(git ls-remote --heads origin)" ] || exit $no_default
	exit 0 # The repository is empty.
elif [ -n "$branch" ] && { [ -z "$ref" ] || listed "refs/heads/$branch"; }; then
	shallow_fetch ${depth:+"+refs/heads/$branch:refs/remotes/origin/$branch"}
	git checkout --progress --force -B "$branch" --track "refs/remotes/origin/$branch" -- >&2
elif [ -n "$tag" ] && listed "refs/tags/$tag"; then
	shallow_fetch "+refs/tags/$tag:refs/tags/$tag"
	[ -n "$depth" ] || fetch origin
	git checkout --progress --force --detach "refs/tags/$tag" -- >&2
else
	case $ref in *[!0-9a-fA-F]*) listed "$ref" || listed "refs/$ref" || exit $no_such_ref ;; esac
	# A server gives no commit by a short id, and some give none by id at all.
	if shallow_fetch "${ref:-HEAD}"; then
		commit=$(git rev-parse 'FETCH_HEAD^{commit}')
		[ -n "$depth" ] || fetch origin
	else
		fetch --tags origin
		commit=$(git rev-parse -q --verify "$ref^{commit}") || exit $no_such_ref
	fi
	git checkout --progress --force --detach "$commit" -- >&2
fi

if [ -n "$default" ] && git rev-parse -q --verify "refs/remotes/origin/$default" >/dev/null; then
	git symbolic-ref refs/remotes/origin/HEAD "refs/remotes/origin/$default"
fi
if [ -n "$submodules" ] && [ -f .gitmodules ]; then
	git submodule -q sync --recursive
	git submodule update --progress --force --init --recursive >&2
fi
git rev-parse HEAD
