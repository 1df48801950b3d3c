package berth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/berth/berth/event"
)

// A BuildStatus says whether a build has ended, and how.
type BuildStatus string

// The statuses of a build.
const (
	BuildRunning   BuildStatus = "running"
	BuildCompleted BuildStatus = "completed"
	BuildFailed    BuildStatus = "failed"
	BuildCancelled BuildStatus = "cancelled"
)

// BuildInfo is the server's record of a build.
type BuildInfo struct {
	ID           string         `json:"id"`
	Agent        string         `json:"agent,omitempty" doc:"The named agent that it builds, if any."`
	AgentVersion int            `json:"agent_version,omitempty"`
	Status       BuildStatus    `json:"status" enum:"running,completed,failed,cancelled"`
	SnapshotID   string         `json:"snapshot_id,omitempty" doc:"What it has made, which may have been deleted since."`
	Cached       bool           `json:"cached" doc:"It has completed, and no step had to run."`
	Error        *event.Failure `json:"error,omitempty"`
	CreatedAt    time.Time      `json:"created_at"`
	FinishedAt   time.Time      `json:"finished_at,omitzero" required:"false"`
}

// A BuildFilter selects a page of builds. What is zero matches all.
type BuildFilter struct {
	Agent  string
	Status BuildStatus
	Limit  int    // by default 50
	Cursor string // the Next of the page before
}

// A BuildPage is a part of a tenant's builds, newest first.
type BuildPage struct {
	Builds []BuildInfo `json:"builds"`
	Next   string      `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

func buildPath(id string) string { return "/v1/builds/" + url.PathEscape(id) }

// Builds lists the builds of the client's tenant.
func (c *Client) Builds(ctx context.Context, f BuildFilter) (page BuildPage, err error) {
	query := url.Values{"agent": {f.Agent}, "status": {string(f.Status)}, "limit": {numberParam(f.Limit)}, "cursor": {f.Cursor}}
	err = c.call(ctx, http.MethodGet, "/v1/builds?"+query.Encode(), nil, &page)
	return page, err
}

// BuildInfo describes a build.
func (c *Client) BuildInfo(ctx context.Context, id string) (info BuildInfo, err error) {
	err = c.call(ctx, http.MethodGet, buildPath(id), nil, &info)
	return info, err
}

// CancelBuild stops a running build.
func (c *Client) CancelBuild(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodPost, buildPath(id)+"/cancel", nil, nil)
}

// BuildLog returns what is stored of a build's log so far.
func (c *Client) BuildLog(ctx context.Context, id string) (log []BuildEvent, _ error) {
	resp, err := c.send(ctx, http.MethodGet, buildPath(id)+"/log", nil, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	err = decodeLines(resp.Body, func(e BuildEvent) bool {
		log = append(log, e)
		return true
	})
	if !errors.Is(err, errEnded) {
		return nil, err
	}
	return log, nil
}

// FollowBuild shows log, if it is not nil, a build's stored log from the start, and returns as [Client.Build] does once
// the build has ended. It resumes a stream that breaks. Ending ctx does not cancel the build.
func (c *Client) FollowBuild(ctx context.Context, id string, log func(BuildEvent)) (BuildResult, error) {
	return c.followBuild(ctx, &buildReader{id: id, log: log})
}

func (c *Client) followBuild(ctx context.Context, r *buildReader) (BuildResult, error) {
	err := followLines(ctx, func() (*http.Response, error) {
		if first := r.first; first != nil {
			r.first = nil
			return first, nil
		}
		return c.send(ctx, http.MethodGet, fmt.Sprint(buildPath(r.id), "/log?follow=true&after=", r.after), nil, nil)
	}, r.handle, errBuildUnseen)
	if err != nil {
		return BuildResult{}, err
	}
	return r.result()
}

var errBuildUnseen = errors.New("the build's end was not seen")

// A buildReader reads one build's log, from one stream or several.
type buildReader struct {
	id    string
	log   func(BuildEvent)
	first *http.Response // the stream to begin with, if one is open

	after int64
	last  BuildEvent
}

func (r *buildReader) handle(e BuildEvent) (more bool) {
	if e.Type == "build.started" {
		if r.id = e.ID; r.last.Type != "" { // Each stream begins so.
			return true
		}
	}
	if r.last, r.after = e, max(r.after, e.Seq); r.log != nil {
		r.log(e)
	}
	return e.Type != "build.finished"
}

func (r *buildReader) result() (BuildResult, error) {
	if r.last.Error != nil {
		return BuildResult{}, r.last.Error
	}
	return BuildResult{r.last.SnapshotID, r.last.Cached != nil && *r.last.Cached}, nil
}
