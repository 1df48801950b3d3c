package tools

import (
	"cmp"
	"slices"
)

// A Choice is the tool settings given by an agent, a new chat or a patch. A nil field is unspecified. It is stored as JSON, so no name here may change.
type Choice struct {
	Browser   *BrowserChoice
	Client    []Client
	MCP       []Server
	Shell     *bool
	WebMCP    *bool
	Services  *bool
	Questions *bool
}

// A BrowserChoice turns the browser's tools on or off. The zero value turns them on, without specifying a relay.
type BrowserChoice struct {
	Off      bool
	RelayURL *string
}

func (b *BrowserChoice) onlyOn() bool { return b != nil && *b == BrowserChoice{} }

// URLs returns where the tools lead.
func (c Choice) URLs() (urls []string) {
	if c.Browser != nil && c.Browser.RelayURL != nil {
		urls = append(urls, *c.Browser.RelayURL)
	}
	for _, server := range c.MCP {
		urls = append(urls, server.URL)
	}
	return urls
}

// Over merges a chat's choice over its agent's, and returns the chat's tools.
func (c Choice) Over(agent Choice) Set {
	browser, shell := cmp.Or(c.Browser, agent.Browser), cmp.Or(c.Shell, agent.Shell)
	if c.Browser.onlyOn() && agent.Browser != nil && !agent.Browser.Off {
		browser = agent.Browser // with its relay
	}
	set := Set{MCP: slices.Concat(agent.MCP, c.MCP), NoShell: shell != nil && !*shell, WebMCP: *cmp.Or(c.WebMCP, agent.WebMCP, new(false))}
	set.NoServices = !*cmp.Or(c.Services, agent.Services, new(true))
	set.Questions = *cmp.Or(c.Questions, agent.Questions, new(false))
	if browser != nil && !browser.Off {
		set.Browser = &Browser{RelayURL: browser.RelayURL}
	}
	set.Client = over(c.Client, agent.Client)
	return set
}

// over returns those of under whose names top lacks, and then top.
func over(top, under []Client) []Client {
	return slices.Concat(slices.DeleteFunc(slices.Clone(under), func(tool Client) bool {
		return slices.ContainsFunc(top, func(own Client) bool { return own.Name == tool.Name })
	}), top)
}

// Patch returns old with each kind of tool that the choice has replaced. Those of the chat's agent stay.
func (c Choice) Patch(old Set, agent Choice) Set {
	set := c.Over(agent)
	if c.Browser == nil || c.Browser.onlyOn() && old.Browser != nil {
		set.Browser = old.Browser
	}
	if c.Client == nil {
		set.Client = old.Client
	}
	if c.MCP == nil {
		set.MCP = old.MCP
	} else if set.MCP == nil {
		set.MCP = []Server{} // non-nil, to replace even servers that cannot be decrypted
	}
	if c.Shell == nil {
		set.NoShell = old.NoShell
	}
	if c.Services == nil {
		set.NoServices = old.NoServices
	}
	if c.Questions == nil {
		set.Questions = old.Questions
	}
	if c.WebMCP == nil {
		set.WebMCP = old.WebMCP
	}
	if set.WebMCP {
		set.Page = old.Page
	}
	return set
}
