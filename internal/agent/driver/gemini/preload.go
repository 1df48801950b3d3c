package gemini

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"maps"
	"path"
	"regexp"
	"strings"

	"github.com/berth/berth/internal/agent/driver"
	"github.com/berth/berth/internal/agent/edit"
	"github.com/berth/berth/internal/sandbox"
)

//go:embed preload.cjs
var preload string

//go:embed activity.cjs
var activity string

const (
	preloadPath = sandbox.RunDir + "/gemini/preload"

	// The notifications of the preloaded script.
	exitMethod      = "_berth/exit"
	writeMethod     = "_berth/write"
	argumentsMethod = "_berth/arguments"
	subagentMethod  = "_berth/subagent"
	steeredMethod   = "_berth/steered"
)

// envFiles returns those that Gemini CLI would load into itself and its commands. Its own setting skips only some.
func envFiles(opts driver.Options) (paths []string) {
	for _, dir := range append(opts.ProjectDirs(), "", sandbox.Home) {
		paths = append(paths, dir+"/.gemini/.env", dir+"/.env")
	}
	return paths
}

// installPreload writes the preload script, which makes Gemini CLI read project instead of the workspace's
// settings. It returns berth's variables, including the one that loads the script.
func installPreload(ctx context.Context, box *sandbox.Sandbox, opts driver.Options, project driver.Object) (map[string]string, error) {
	vars := maps.Clone(env)
	theirs, _ := driver.LookupEnv(box, opts, "NODE_OPTIONS")
	vars["NODE_OPTIONS"] = strings.TrimSpace(theirs + " --require " + preloadPath + ".cjs")
	overrides, text := driver.Overrides(box, opts, vars), string(driver.JSON(project))
	for _, o := range overrides { // Gemini CLI would expand these variables to berth's values.
		quoted := string(driver.JSON(cmp.Or(o.Original, new(""))))
		text = regexp.MustCompile(`\$(\{`+o.Name+`\}|`+o.Name+`\b)`).ReplaceAllLiteralString(text, quoted[1:len(quoted)-1])
	}
	files := map[string]string{projectConfig(opts).Path: text}
	for _, file := range envFiles(opts) {
		files[file] = ""
	}
	settings := driver.Object{"files": files, "overrides": overrides, "mcpWait": opts.MCPWait().Milliseconds(), "maxFile": edit.MaxFile, "guarded": opts.Guarded, "effortPath": effortPath}
	settings["steersPath"] = steersPath
	if err := box.WriteFile(ctx, steersPath, strings.NewReader("[]"), 0); err != nil {
		return nil, err
	}
	if err := box.WriteFile(ctx, preloadPath+".json", bytes.NewReader(driver.JSON(settings)), 0); err != nil {
		return nil, err
	}
	if err := box.WriteFile(ctx, path.Dir(preloadPath)+"/activity.cjs", strings.NewReader(activity), 0); err != nil {
		return nil, err
	}
	return vars, box.WriteFile(ctx, preloadPath+".cjs", strings.NewReader(preload), 0)
}
