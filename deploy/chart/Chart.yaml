apiVersion: v2
name: berth
description: Coding agents in sandboxes, behind an HTTP API
type: application
version: 0.1.0
# For the sleep before a pod stops, and the AppArmor field.
kubeVersion: ">=1.30.0-0"
