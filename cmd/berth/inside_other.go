//go:build !linux

package main

func runInsideSandbox([]string) (inside bool, err error) { return false, nil }
