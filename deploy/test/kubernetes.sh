# shellcheck shell=bash
# A real Kubernetes of one machine, with Services but no DNS and no way out. Only for use inside isolate.sh.

NODE=10.244.0.1
export KUBECONFIG=$RUN/k8s/super-admin.conf CONTAINERD_ADDRESS=/run/containerd.sock CONTAINERD_NAMESPACE=k8s.io

start_kubernetes() {
	mkdir "$RUN/k8s"
	(
		cd "$RUN/k8s" || exit
		prepare_machine
		start_containerd
		start_control_plane
		start_node
	)
}

prepare_machine() {
	local setting
	hostname node
	echo "$NODE node" >>/etc/hosts
	ip link add cni0 type bridge
	ip address add $NODE/24 dev cni0
	ip link set cni0 up
	ip route add 10.96.0.0/16 dev cni0
	# kubelet insists on these, which are the whole machine's. It is shown plain files in their place.
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		echo "${setting#*=}" >"/run/sysctl-${setting//\//.}"
		mount --bind "/run/sysctl-${setting//\//.}" "/proc/sys/${setting%=*}"
	done
}

start_containerd() {
	mkdir cni
	cat >cni/pods.conflist <<-EOF
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
		  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "dataDir": "/run/ipam"}}]}
	EOF
	cat >containerd.toml <<-EOF
		version = 3
		root = "$PWD/containerd"
		grpc.address = "$CONTAINERD_ADDRESS"
		[plugins."io.containerd.cri.v1.images"]
		pinned_images.sandbox = "localhost/pause:1"
		[plugins."io.containerd.cri.v1.runtime"]
		restrict_oom_score_adj = true
		disable_hugetlb_controller = true
		cni = {bin_dirs = ["$TOOLS/debian/usr/lib/cni"], conf_dir = "$PWD/cni"}
	EOF
	daemon containerd containerd --config containerd.toml

	# The image that holds a pod's namespaces.
	tar -C "$TOOLS/debian/usr/bin" -cf layer.tar busybox
	jq -n --arg arch "$(dpkg --print-architecture)" --arg layer "sha256:$(sha256sum <layer.tar | cut -c 1-64)" \
		'{os: "linux", architecture: $arch, config: {Cmd: ["/busybox", "sleep", "2147483647"]}, rootfs: {type: "layers", diff_ids: [$layer]}}' >config.json
	echo '[{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]' >manifest.json
	tar -cf pause.tar manifest.json config.json layer.tar
	within 60 ctr images import pause.tar
}

start_control_plane() {
	cat >kubeadm.yaml <<-EOF
		apiVersion: kubeadm.k8s.io/v1beta4
		kind: InitConfiguration
		localAPIEndpoint: {advertiseAddress: $NODE}
		nodeRegistration: {name: node, criSocket: "unix://$CONTAINERD_ADDRESS"}
		---
		apiVersion: kubeadm.k8s.io/v1beta4
		kind: ClusterConfiguration
		kubernetesVersion: $(kubeadm version -o short)
		certificatesDir: $PWD/pki
		encryptionAlgorithm: ECDSA-P256
	EOF
	{
		kubeadm init phase certs all --config kubeadm.yaml
		kubeadm init phase kubeconfig super-admin --config kubeadm.yaml --kubeconfig-dir .
		kubeadm init phase kubeconfig kubelet --config kubeadm.yaml --kubeconfig-dir .
	} >"$RUN/log/kubeadm.log" 2>&1
	daemon etcd etcd --data-dir /run/etcd # In memory, so that a busy disk does not stall it.
	daemon apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $NODE \
		--service-cluster-ip-range 10.96.0.0/16 --allow-privileged --authorization-mode Node,RBAC \
		--client-ca-file pki/ca.crt --tls-cert-file pki/apiserver.crt --tls-private-key-file pki/apiserver.key \
		--kubelet-client-certificate pki/apiserver-kubelet-client.crt --kubelet-client-key pki/apiserver-kubelet-client.key \
		--kubelet-preferred-address-types InternalIP --service-account-issuer https://kubernetes.default.svc \
		--service-account-key-file pki/sa.pub --service-account-signing-key-file pki/sa.key
	within 120 kubectl get --raw /readyz
	kubectl create clusterrolebinding logs --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client >/dev/null
	daemon controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
		--service-account-private-key-file pki/sa.key --root-ca-file pki/ca.crt
	daemon scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
}

start_node() {
	cat >kubelet.yaml <<-EOF
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		containerRuntimeEndpoint: unix://$CONTAINERD_ADDRESS
		authentication: {anonymous: {enabled: false}, x509: {clientCAFile: $PWD/pki/ca.crt}}
		cgroupDriver: cgroupfs
		failSwapOn: false
		failCgroupV1: false
		makeIPTablesUtilChains: false
		oomScoreAdj: 0
		podLogsDir: $PWD/logs
		imageGCHighThresholdPercent: 100
		evictionHard: {memory.available: 100Mi}
	EOF
	daemon kubelet kubelet --config kubelet.yaml --kubeconfig kubelet.conf --root-dir "$PWD/kubelet" --cert-dir "$PWD/kubelet-pki" --node-ip $NODE
	# The size of the connection table is the whole machine's too.
	daemon proxy kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode nftables --conntrack-max-per-core 0 --oom-score-adj 0
	within 120 kubectl get serviceaccount default
	within 120 kubectl wait --for condition=Ready node/node --timeout 5s
}
