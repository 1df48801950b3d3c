package main

import (
	"context"
	"time"
)

// endWork is the first part of a server's close. The doors are still open, so clients see how their work ended.
func (s *server) endWork(grace context.Context, b backend, public *listener, stopDuties func()) {
	if s.node == nil { // The grace is for turns alone.
		b.Builder.Close()
		b.Chats.Close(grace)
	} else {
		s.drain(grace, b, public)
		b.Builder.Close()
	}
	stopDuties()
	b.Plain.Close()
}

// drain hands a node's sandboxes over, and lets all of its work go on until grace ends.
func (s *server) drain(grace context.Context, b backend, public *listener) {
	s.node.Drain(grace)
	b.sandboxes.Drain()
	b.Plain.Drain()
	b.Chats.Close(grace)
	public.refuse()
	// What is left are builds, commands, and turns that stream through here from other nodes.
	for s.working.Load()+b.Plain.Running() > 0 && grace.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
}
