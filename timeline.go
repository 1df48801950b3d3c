package berth

import "time"

// Timing says where a turn's time went, in milliseconds. Each moment counts once, so the parts add up to TotalMS.
type Timing struct {
	TotalMS      int64 `json:"total_ms" doc:"From the message's arrival to the turn's end, or to now."`
	QueuedMS     int64 `json:"queued_ms" doc:"Behind other messages, or waiting for a sandbox's place."`
	WakingMS     int64 `json:"waking_ms" doc:"Restoring and starting the sandbox."`
	StartingMS   int64 `json:"starting_ms" doc:"Starting the CLI."`
	ModelMS      int64 `json:"model_ms" doc:"In model calls, a subagent's too."`
	ToolsMS      int64 `json:"tools_ms" doc:"In tools, while neither a model nor a person was waited for."`
	WaitingMS    int64 `json:"waiting_ms" doc:"Waiting for a person, pauses included."`
	CheckpointMS int64 `json:"checkpoint_ms" doc:"Saving the files."`
	OtherMS      int64 `json:"other_ms" doc:"The rest: mostly the CLI's own work."`
}

// A Span is a stretch of a turn's time. Spans may overlap.
type Span struct {
	Kind       string    `json:"kind" enum:"queued,waking,starting,tool,waiting,checkpoint"`
	Name       string    `json:"name,omitempty" doc:"The name of a tool, or else what was waited for or done."`
	ID         string    `json:"id,omitempty" doc:"That of the tool or the call, as in the events."`
	ParentID   string    `json:"parent_id,omitempty" doc:"That of the tool within which it happened."`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"`
	Running    bool      `json:"running,omitempty" doc:"It has not ended, and its duration is that so far."`
	Failed     bool      `json:"failed,omitempty"`
}
