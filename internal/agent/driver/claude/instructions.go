package claude

import (
	"context"
	"net/url"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/sandbox"
)

// A session has the files of instructions as an attachment in its history. Claude Code adds a file that has changed, but leaves
// the old text in. So the attachments are emptied, and it then adds all the files anew.

// withdrawScript does that unless the mark, $1, has the revision, $2. A quote in a JSON string is escaped, so no text can match.
const withdrawScript = `[ "$(cat "$1" 2>/dev/null)" = "$2" ] && exit
sed -i '/"attachment":{"type":"instructions",/{
s/"attachment":{"type":"instructions",.*},"type":"attachment",/"attachment":{"type":"instructions","files":[]},"type":"attachment",/
s/"rendered":\[.*\],"renderedRole":"user",//
}' "$3"/projects/*/"$4".jsonl && mkdir -p "${1%/*}" && printf %s "$2" > "$1"`

// revisionMark is the file that has the [driver.Options.FileRevision] of a session.
func revisionMark(session string) string {
	return sandbox.Home + "/.claude/berth/" + url.PathEscape(session)
}

// withdrawInstructions takes a CLAUDE.md that berth has replaced out of the session to be resumed.
// If the script fails, Claude Code still tells the model which text holds.
func withdrawInstructions(ctx context.Context, box *sandbox.Sandbox, opts driver.Options) error {
	if opts.Session == "" || opts.FileRevision == "" {
		return nil
	}
	_, err := box.Run(ctx, sandbox.Command{
		Args: []string{"/bin/sh", "-c", withdrawScript, "sh", revisionMark(opts.Session), opts.FileRevision, sandbox.Home + "/.claude", opts.Session}, Stderr: opts.Diagnostics,
	})
	return err
}
