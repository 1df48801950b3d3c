#!/bin/bash
# cluster.sh PRIVILEGE… installs the chart with each, loses a pod, and upgrades under running turns.
# shellcheck source=deploy/test/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=deploy/test/kubernetes.sh
. "$HERE/kubernetes.sh"

BERTH_TOKEN=made-up-admin-key
clis=(codex claude gemini)

start_postgres() {
	local bin as=(setpriv --reuid postgres --regid postgres --clear-groups env -C /)
	bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
	install -d -o postgres "$RUN/postgres"
	"${as[@]}" "$bin/initdb" --no-sync --auth trust --encoding UTF8 "$RUN/postgres" >/dev/null
	echo "host all all 10.244.0.0/24 trust" >>"$RUN/postgres/pg_hba.conf"
	daemon postgres "${as[@]}" "$bin/postgres" -D "$RUN/postgres" -h $NODE -k ''
	within 60 psql -h $NODE -U postgres -c ''
}

start_bucket() {
	mkdir "$RUN/bucket"
	echo '{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": "made-up-id", "secretKey": "made-up-key"}]}]}' >/run/s3.json
	daemon seaweedfs weed server -dir "$RUN/bucket" -ip 127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB 1024 -volume.max 32 \
		-volume.minFreeSpace 1GiB -filer.localSocket /run/filer.sock -s3 -s3.config /run/s3.json -s3.ip.bind $NODE -s3.localSocket /run/s3.sock
	within 120 curl -fsS --max-time 5 --aws-sigv4 aws:amz:us-east-1:s3 --user made-up-id:made-up-key \
		-H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -X PUT http://$NODE:8333/berth
}

# release [HELM ARGUMENT…] installs or upgrades, and sets pods to the names of the two that are ready.
release() {
	helm upgrade --install berth "$HERE/../chart" -f "$HERE/values.yaml" --wait --timeout 5m --set privilege="$privilege" \
		--set-literal blobURL="s3://berth/$namespace?endpoint=http://$NODE:8333&region=us-east-1" \
		--set-json extraVolumes="[{\"name\": \"clis\", \"hostPath\": {\"path\": \"$RUN/clis\"}}]" "$@" >/dev/null
	two_pods
}

two_pods() {
	within 300 settled
	mapfile -t pods < <(kubectl get pods -o json | jq -r '.items[].metadata.name')
}

settled() { kubectl get pods -o json | jq -e '[.items[] | .metadata.deletionTimestamp == null and .status.containerStatuses[0].ready] == [true, true]'; }
url() { kubectl get pod "$1" -o jsonpath='http://{.status.podIP}:8470'; }
turns_at() { api "$1/metrics" | awk '/^berth_turns_total/ { n += $NF } END { print n + 0 }'; }
new_chat() { api "$1/v1/chats" -d "{\"id\": \"$2\", \"cli\": \"$3\"}" >/run/reply || fail "making $2: $(cat /run/reply)"; }

# A pod's log goes when the pod does.
keep_logs() { for pod in "${pods[@]}"; do daemon "$pod" kubectl logs --follow "$pod"; done; }

# With every optional part, so that Kubernetes itself checks each template.
check_templates() {
	local kinds kind
	kinds=$(helm template berth "$HERE/../chart" -f "$HERE/values.yaml" --set blobURL=s3://berth,config='[server]' \
		--set autoscaling.enabled=true,ingress.enabled=true,ingress.host=berth.example.com,ingress.tlsSecret=tls \
		--set env.BERTH_PREVIEW_DOMAIN=previews.example.net --set-json 'networkPolicy.from=[{"podSelector": {}}]' \
		--set-json 'extraVolumes=[{"name": "clis", "emptyDir": {}}]' | kubectl apply --dry-run=server --validate=strict -o name -f -)
	for kind in configmap deployment horizontalpodautoscaler ingress networkpolicy poddisruptionbudget service/ serviceaccount; do
		contains "the chart's objects" "$kinds" $kind
	done
}

install_chart() {
	local doctor
	say "$privilege: helm install"
	kubectl create namespace "$namespace" >/dev/null
	kubectl config set-context --current --namespace "$namespace" >/dev/null
	psql -qh $NODE -U postgres -c "CREATE DATABASE $namespace"
	kubectl create secret generic berth --from-literal BERTH_TOKEN=$BERTH_TOKEN --from-literal BERTH_SECRET=made-up-cluster-secret \
		--from-literal BERTH_DATABASE_URL="postgres://postgres@$NODE/$namespace" \
		--from-literal AWS_ACCESS_KEY_ID=made-up-id --from-literal AWS_SECRET_ACCESS_KEY=made-up-key >/dev/null
	release
	keep_logs
	doctor=$(kubectl exec "${pods[0]}" -- berth doctor) || fail "berth doctor: $doctor"
	case $privilege in
	privileged) contains "berth doctor" "$doctor" "all that are set can be enforced" ;;
	*) contains "berth doctor" "$doctor" "its root is this user" ;;
	esac
}

lose_pod() {
	local owner other cli container began
	owner=$(url "${pods[0]}") other=$(url "${pods[1]}")
	say "$privilege: two turns with each CLI, the second sent to the pod that does not own the chat"
	for cli in "${clis[@]}"; do
		new_chat "$owner" "$cli" "$cli"
		expect "$owner" "$cli" "SHELL printf one >notes; echo is-\$(cat notes)" is-one
		expect "$other" "$cli" "SHELL printf +two >>notes; echo is-\$(cat notes) # second-message" is-one+two
	done
	[ "$(turns_at "$owner") $(turns_at "$other")" = "6 0" ] || fail "${pods[0]} did not run all six turns"

	say "$privilege: deleting their owner by force"
	# Even a forced delete sends SIGTERM. A stopped process cannot hand anything over.
	container=$(kubectl get pod "${pods[0]}" -o jsonpath='{.status.containerStatuses[0].containerID}')
	ctr tasks kill --signal STOP "${container#*://}"
	kubectl delete pod "${pods[0]}" --force --grace-period 0 >/dev/null 2>&1
	began=$SECONDS
	for cli in "${clis[@]}"; do
		expect "$other" "$cli" RECALL "First prompt: SHELL printf one"
		say "$privilege: $cli answered from the other pod, $((SECONDS - began)) s after"
		expect "$other" "$cli" "SHELL echo is-\$(cat notes)" is-one+two
		# The brackets keep this message from matching itself.
		expect "$other" "$cli" "SHELL grep -rqs 'second-m[e]ssage' /home/agent && echo kept-\$((1 + 1))" kept-2
	done
	[ "$(turns_at "$other")" = 9 ] || fail "${pods[1]} did not run the nine turns since"
	two_pods
	pods=("$(kubectl get pods --sort-by .metadata.creationTimestamp -o name | tail -n 1 | cut -d / -f 2)") keep_logs
}

# work CHAT sends turns to the Service, with no pause and no retry, until told to stop.
# Each adds a line to a file, so a turn that is lost or run twice shows in the next.
work() {
	local n
	for ((n = 1; n <= 200; n++)); do
		expect "$service" "$1" "SHELL sleep 6; echo >>count; echo lines-\$(wc -l <count)-" "lines-$n-"
		echo $n >"/run/turns-$namespace-$1"
		[ ! -e "/run/stop-$namespace" ] || return 0
	done
	fail "$1: the upgrade did not end"
}

upgrade() {
	local old=("${pods[@]}") workers=() service i pod
	service=$(kubectl get service berth -o jsonpath='http://{.spec.clusterIP}:8470')
	say "$privilege: helm upgrade to another image, while turns run on both pods"
	for i in 0 1 2 3; do
		new_chat "$(url "${old[i % 2]}")" "work$i" "${clis[i % 3]}"
		expect "$(url "${old[i % 2]}")" "work$i" TEXT Hello
	done
	for i in 0 1 2 3; do
		work "work$i" &
		workers+=($!)
	done
	for pod in "${old[@]}"; do within 60 is_busy "$pod"; done

	release --set image.tag=test-next --set-literal config=$'[agents.upgraded]\ncli = "codex"\n'
	keep_logs
	for pod in "${old[@]}"; do [[ " ${pods[*]} " != *" $pod "* ]] || fail "$pod was not replaced"; done
	touch "/run/stop-$namespace"
	for i in "${workers[@]}"; do wait "$i" || fail "a turn failed during the upgrade"; done
	say "$privilege: $(cat "/run/turns-$namespace"-* | awk '{ n += $1 } END { print n }') turns, and none failed"

	api "$service/v1/chats" -d '{"agent": "upgraded"}' >/dev/null || fail "the new pods lack the new berth.toml"
	# No pod that knew these chats is left.
	for i in "${clis[@]}"; do expect "$service" "$i" "SHELL upgraded && echo is-\$(cat notes)" is-one+two; done
}

is_busy() { api "$(url "$1")/metrics" | grep '^berth_turns_running.* [1-9]'; }

describe() {
	kubectl describe pods >"$RUN/log/pods.log" 2>&1 || true
	kubectl logs --selector app.kubernetes.io/name=berth --prefix --tail 20 >&2 || true
}

say "starting Kubernetes, PostgreSQL and SeaweedFS"
start_kubernetes
trap '[ $? = 0 ] || describe' EXIT
start_postgres
start_bucket
ctr images import "$RUN/image.tar" >/dev/null
check_templates
for privilege; do
	namespace=${privilege,,}
	install_chart
	lose_pod
	upgrade
	helm uninstall berth --wait >/dev/null
done
