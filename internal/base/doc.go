// Package base has no code. Its subpackages are small helpers that any area may use: client-facing errors,
// ids, the tenant in a context, metrics, encryption, bounded JSON, stream buffers and process statistics.
//
// Base is the last area in the order server > api > agent > account > sandbox > cluster > storage > base.
// Each area imports only those after it, so base imports none.
package base
