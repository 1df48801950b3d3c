package oci

import (
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/berth/berth/internal/sandbox"
	"github.com/berth/berth/internal/sandbox/guest"
	"github.com/berth/berth/internal/sandbox/runtime/confine"
	"github.com/berth/berth/internal/storage/fs/layer"
)

// specVersion is the oldest that has all that the config uses.
const specVersion = "1.0.2"

// newConfig returns the config.json of every sandbox. The seccomp filter is
// not in it: see [Guest].
func newConfig(q quirks) specs.Spec {
	granted := append(confine.Capabilities(), setUpCapabilities...)
	ids := []specs.LinuxIDMapping{{HostID: layer.FirstID, Size: layer.IDCount}}
	return specs.Spec{
		Version:  specVersion,
		Hostname: sandbox.Hostname,
		Root:     &specs.Root{Path: bundleRoot},
		Process: &specs.Process{
			Args: append([]string{sandbox.GuestPath, GuestCommand}, q.guest...), Env: guest.Environ, Cwd: "/",
			Capabilities:    &specs.LinuxCapabilities{Bounding: granted, Effective: granted, Permitted: granted},
			NoNewPrivileges: true,
		},
		Mounts: append([]specs.Mount{
			mount("proc", "/proc", "nosuid,nodev,noexec"),
			mount("tmpfs", "/dev", "nosuid,"+confine.DevOptions),
			mount("devpts", "/dev/pts", "nosuid,noexec,"+confine.PtsOptions),
			mount("tmpfs", "/dev/shm", "nosuid,nodev,"+confine.ShmOptions),
		}, q.mounts...),
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.UserNamespace}, {Type: specs.MountNamespace}, {Type: specs.PIDNamespace}, {Type: specs.NetworkNamespace},
				{Type: specs.IPCNamespace}, {Type: specs.UTSNamespace}, {Type: specs.CgroupNamespace},
			},
			// Without these, runsc writes files as the host's root.
			UIDMappings: ids, GIDMappings: ids,
			MaskedPaths: confine.MaskedPaths, ReadonlyPaths: []string{"/proc/sys"},
		},
	}
}

func mount(fstype, target, options string) specs.Mount {
	return specs.Mount{Destination: target, Type: fstype, Source: fstype, Options: strings.Split(options, ",")}
}
