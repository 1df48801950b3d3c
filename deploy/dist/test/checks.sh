#!/bin/bash
# The checks of run.sh, which run as root in its Debian.
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/../../test/lib.sh"
: "${RELEASE:?}" "${BUILT:?}" "${COMMIT:?}" "${TYPESCRIPT:?}"

arch=$(dpkg --print-architecture)
deb=/opt/dist/berth_${RELEASE}_$arch.deb
demo="DEMO: write a program that prints the first ten primes, and run it."
primes="The first ten primes are 2 3 5 7 11 13 17 19 23 29."

# says PART COMMAND… checks that a command succeeds, and prints that part.
says() {
	local output
	output=$(timeout 15m "${@:2}" 2>&1 </dev/null) || fail "${*:2}: $output"
	contains "${*:2}" "$output" "$1"
}

# serving waits for the service.
serving() {
	until curl -fs --max-time 10 -o /dev/null "$BERTH_URL/healthz"; do
		[ "$(systemctl show -P SubState berth)" = running ] || fail "the service is not running"
		((SECONDS < 3600)) || fail "the service does not answer"
		sleep 0.3
	done
}

check_archives() {
	say "checksums, and what each archive holds"
	(cd /opt/dist && sha256sum --check --strict --quiet SHA256SUMS)
	local platform kind name file
	while read -r platform kind; do
		name=berth_${RELEASE}_$platform
		says "$name." cat /opt/dist/SHA256SUMS
		case $platform in
		windows_*) unzip -q "/opt/dist/$name.zip" && file=$name/berth.exe ;;
		*) tar -xf "/opt/dist/$name.tar.gz" && file=$name/berth ;;
		esac
		# shellcheck disable=SC2053 # It is a pattern.
		[[ -f $file && $(file --brief "$file") == $kind ]] || fail "$name: $(file "$file")"
		says "Apache License" cat "$name/LICENSE"
		says "== github.com/spf13/cobra@" cat "$name/THIRD-PARTY.txt"
		[[ $platform == linux_* ]] || grep -qaF 'deploy/compose.yaml up --build' "$file" || fail "$name does not say how to run a server"
	done <<-EOF
		linux_amd64 ELF*x86-64*statically linked*
		linux_arm64 ELF*aarch64*statically linked*
		darwin_amd64 Mach-O*x86_64*
		darwin_arm64 Mach-O*arm64*
		windows_amd64 PE32+*x86-64*
		windows_arm64 PE32+*ARM64*
	EOF
	says "berth $BUILT (" qemu-x86_64 "berth_${RELEASE}_linux_amd64/berth" version
	says "berth $BUILT (" qemu-aarch64 "berth_${RELEASE}_linux_arm64/berth" version
	for name in amd64 arm64; do
		says "berth_${RELEASE}_$name.deb" cat /opt/dist/SHA256SUMS
		says $name dpkg-deb --field "/opt/dist/berth_${RELEASE}_$name.deb" Architecture
		dpkg-deb --fsys-tarfile "/opt/dist/berth_${RELEASE}_$name.deb" | tar -xO ./usr/bin/berth | cmp - "berth_${RELEASE}_linux_$name/berth"
	done
	says "berth-sdk-$RELEASE.tgz" cat /opt/dist/SHA256SUMS
}

check_lint() {
	say "shellcheck and lintian"
	(cd /opt && shellcheck --external-sources deploy/dist/{*.sh,test/*.sh,debian/{postinst,prerm,postrm}})
	lintian --allow-root --fail-on error,warning "$deb"
}

check_install() {
	say "the package: install"
	says "systemctl enable --now berth" apt-get install --yes "$deb" nodejs npm
	says "berth $BUILT (" berth version
	systemd-analyze verify --recursive-errors=no berth.service
	says berth apparmor_parser --skip-kernel-load --skip-cache --debug /etc/apparmor.d/berth
	says "600 root" stat -c '%a %U' /etc/berth/berth.env
	says "700 berth" stat -c '%a %U' /var/lib/berth
	says snapshots fish -c 'complete --do-complete "berth snap"'
	# shellcheck disable=SC2016 # For zsh.
	says _berth zsh -c 'autoload compinit && compinit -D && echo $_comps[berth]'
	says "-F __start_berth berth" bash -c '. /usr/share/bash-completion/completions/berth && complete -p berth'
	! systemctl is-active --quiet berth || fail "the service started before it had a key"
}

check_service() {
	say "the package: a first start, and a turn of each CLI"
	local port cli
	port=$(node -e 'const s = net.createServer().listen(0, "127.0.0.1", () => { console.log("%d", s.address().port); s.close(); })')
	cat >>/etc/berth/berth.env <<-EOF
		BERTH_SCRIPTED=true
		BERTH_LISTEN=127.0.0.1:$port
		BERTH_POOL_MEMORY=0
		NPM_CONFIG_REGISTRY=$NPM_CONFIG_REGISTRY
		NODE_EXTRA_CA_CERTS=$NODE_EXTRA_CA_CERTS
	EOF
	export BERTH_URL=http://127.0.0.1:$port BERTH_TOKEN
	systemctl enable --quiet --now berth
	serving
	BERTH_TOKEN=$(cat /var/lib/berth/data/token)
	# The service installs the other two as they are used.
	says "is installed in /var/lib/berth/.cache/berth" runuser -u berth -- env -C /etc/berth berth install codex
	for cli in codex claude gemini; do
		says "\"$cli\"" curl -fsS -H "Authorization: Bearer $BERTH_TOKEN" "$BERTH_URL/v1/chats" -d "{\"id\": \"$cli\", \"cli\": \"$cli\"}"
		says "$primes" berth run --chat $cli "$demo"
	done
	says berth stat -c %U /sys/fs/cgroup/system.slice/berth.service/cgroup.subtree_control
	says "Backed up" berth backup /var/backups/berth/first
	says "ok    Sandbox" runuser -u berth -- env -C /etc/berth berth doctor --data-dir /var/lib/berth/data
}

check_sdks() (
	say "the two SDKs"
	says "$primes (completed)" /opt/go/app "$demo"
	mkdir app
	cd app
	echo '{"type": "module"}' >package.json
	says added npm install --no-audit --no-fund "/opt/dist/berth-sdk-$RELEASE.tgz" "typescript@$TYPESCRIPT" @types/node@20
	says "Apache License" cat node_modules/berth-sdk/LICENSE
	cp "$HERE/../dist/test/testdata/app.ts" .
	npx tsc --strict --skipLibCheck --module nodenext --target es2022 --types node app.ts
	says "$primes (completed)" node app.js "$demo"
)

check_upgrade() {
	say "the package: an upgrade, during a turn"
	local before turn upgrade workspace
	dpkg-deb --raw-extract "$deb" next
	sed -i 's/^Version: .*/&.1/' next/DEBIAN/control
	dpkg-deb -Znone --build next next.deb >/dev/null
	before=$(systemctl show -P MainPID berth)
	# The turn cannot end before the server has had its signal: its command waits for a file that comes only then.
	berth run --json --chat claude 'SHELL touch waiting; until [ -e go-on ]; do sleep 0.1; done; expr 40 + 2 | sed s/^/drained-/' >turn.json &
	turn=$!
	within 120 berth exec claude -- test -e waiting
	for workspace in /proc/[0-9]*/cwd; do [ ! -e "$workspace/waiting" ] || break; done
	says "Setting up berth" dpkg --install next.deb &
	upgrade=$!
	within 120 journalctl "_PID=$before" --grep "shutting down"
	runuser -u berth -- touch "$workspace/go-on" || fail "the stop ended the sandbox"
	wait $turn || fail "the upgrade failed a turn: $(tail -n 3 turn.json)"
	says drained-42 cat turn.json
	wait $upgrade
	serving
	[ "$(systemctl show -P MainPID berth)" != "$before" ] || fail "the upgrade did not restart the service"
}

check_remove() {
	say "the package: remove, install again, purge"
	says "Removing berth" dpkg --remove berth
	[[ $(systemctl show -P ActiveState berth) = inactive && ! -L /etc/apparmor.d/berth ]] || fail "the service or its profile outlasted the package"
	says "Setting up berth" dpkg --install "$deb"
	serving
	says "First prompt: $demo" berth run --chat codex RECALL
	says "23 29" berth exec codex -- node primes.js

	cp -al /var/lib/berth/.cache . # The CLIs, for the checks that follow.
	says Purging dpkg --purge berth
	local left
	left=$(find /etc /usr /var/lib -name '*berth*')
	[ -z "$left" ] || fail "the purge left $left"
	[ -f /var/backups/berth/first/berth.db ] || fail "the purge deleted a backup"
	unset BERTH_URL BERTH_TOKEN
}

check_binaries() {
	say "the archive and go install, as an ordinary user"
	useradd --create-home user
	mv .cache /home/user
	chown -R user: /home/user
	local user=(runuser -u user -- env -C /home/user)
	says "$primes" "${user[@]}" "$PWD/berth_${RELEASE}_linux_$arch/berth" run --scripted --cli codex --data-dir archive "$demo"
	says "berth $RELEASE+$COMMIT (" /opt/go/berth version
	says "$primes" "${user[@]}" /opt/go/berth run --scripted --cli codex --data-dir installed "$demo"
}

cd /srv
check_archives
check_install
check_service
check_sdks
check_upgrade
check_remove
check_binaries
check_lint
