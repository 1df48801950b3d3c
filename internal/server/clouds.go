package server

import (
	"cmp"
	"errors"

	"github.com/berth/berth/internal/sandbox/gateway/model"
	"github.com/berth/berth/internal/sandbox/gateway/model/cloud"
	"github.com/berth/berth/internal/server/config"
)

// readCloud leads p's calls through the cloud that it names, if any. The rest of p must be set.
func (cfg Config) readCloud(p *model.Provider, table config.Provider) error {
	switch {
	case table.Cloud == "" && cmp.Or(table.Region, table.Project, table.Profile) != "":
		return errors.New(`region, project and profile need a cloud, such as cloud = "bedrock"`)
	case table.Cloud == "":
		return nil
	case p.IsDefault():
		return errors.New("a default provider cannot have a cloud, which would be sent the keys that are meant for its maker; choose another name")
	}
	route, err := cloud.New(cloud.Config{
		Cloud: table.Cloud, API: p.API.ID, URL: p.URL, Query: p.Query, KeyHeader: p.KeyHeader, Model: p.Model, Models: p.Models,
		Region: table.Region, Project: table.Project, Profile: table.Profile, Getenv: cfg.Getenv,
	})
	if err != nil {
		return err
	}
	p.URL, p.KeyHeader, p.Models, p.Transport = route.URL, route.KeyHeader, route.Models, route.Transport
	if p.Cloud = table.Cloud; table.KeyEnv == "" {
		p.Key = route.Key
	}
	return nil
}
