// Package agent is the area that runs coding agents; nearly all its code is in the subpackages. chat owns chats and their turns, and eventlog
// their events. driver speaks each CLI's protocol, and tools adds browser, client and MCP tools to a CLI. build makes the snapshots
// that chats start from, and catalog lists the server's CLIs and named agents.
//
// The area may import account, sandbox, cluster, storage and base. It uses a chat's sandbox through a lease from sandbox/fleet,
// and imports neither api nor server.
package agent
