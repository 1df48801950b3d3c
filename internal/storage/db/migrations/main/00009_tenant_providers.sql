-- +goose Up
CREATE TABLE tenant_providers (
    tenant   TEXT NOT NULL REFERENCES tenants (id),
    cli      TEXT NOT NULL, -- or '' for whichever the provider fits
    provider TEXT NOT NULL,
    PRIMARY KEY (tenant, cli)
);
