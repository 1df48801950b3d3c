#!/bin/bash
# boot.sh ROOT becomes that root's systemd. It must be process 1 of new mount and cgroup namespaces.
# It shares the machine's network, for npm, but cannot change that, /sys or the sysctls.
set -euo pipefail
[ $$ = 1 ]

mount --bind "$1" "$1"
cd "$1"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
# A sandbox may mount /proc only while an unmasked, writable one is in view. ProtectSystem leaves /dev writable.
mkdir dev/.proc
mount -t proc proc dev/.proc
cp -a /dev/{null,zero,full,random,urandom,tty} dev
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

# In a chroot, the kernel refuses user namespaces.
pivot_root . mnt
hash -r
umount --lazy /mnt
exec env -i container=other /usr/bin/setpriv --bounding-set -net_admin,-sys_module,-sys_time,-sys_rawio,-syslog,-mac_admin,-audit_control,-audit_read \
	/usr/lib/systemd/systemd --unit basic.target
