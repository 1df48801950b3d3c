version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, revive, rowserrcheck, unconvert, usetesting]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    misspell:
      ignore-rules: [cancelled, rela]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        client:
          files: ["${config-path}/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/berth/berth/event, github.com/coder/websocket, github.com/google/jsonschema-go]
        event:
          files: ["**/event/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        # The areas, in rank. None may be imported by those after it.
        1-server: { files: ["**/internal/{api,agent,account,sandbox,cluster,storage,base}/**", "!$test", "!**/*test/*"], deny: [{ pkg: github.com/berth/berth/internal/server, desc: imports point down }] }
        2-api: { files: ["**/internal/{agent,account,sandbox,cluster,storage,base}/**", "!$test", "!**/*test/*"], deny: [{ pkg: github.com/berth/berth/internal/api, desc: imports point down }] }
        3-agent: { files: ["**/internal/{account,sandbox,cluster,storage,base}/**", "!$test", "!**/*test/*"], deny: [{ pkg: github.com/berth/berth/internal/agent, desc: imports point down }] }
        4-account: { files: ["**/internal/{sandbox,cluster,storage,base}/**", "!$test", "!**/*test/*"], deny: [{ pkg: github.com/berth/berth/internal/account, desc: imports point down }] }
        5-sandbox: { files: ["**/internal/{cluster,storage,base}/**", "!$test", "!**/*test/*"], deny: [{ pkg: github.com/berth/berth/internal/sandbox, desc: imports point down }] }
        6-cluster: { files: ["**/internal/{storage,base}/**", "!$test", "!**/*test/*"], deny: [{ pkg: github.com/berth/berth/internal/cluster, desc: imports point down }] }
        7-storage: { files: ["**/internal/base/**", "!$test", "!**/*test/*"], deny: [{ pkg: github.com/berth/berth/internal/storage, desc: imports point down }] }
        choices:
          files: ["**/internal/**", "!**/internal/{server,testbed}/**", "!$test", "!**/*test/*"]
          deny:
            - { pkg: github.com/berth/berth/internal/api/aisdk, desc: only server chooses dialects }
            - { pkg: github.com/berth/berth/internal/api/giselle, desc: only server chooses dialects }
            - { pkg: github.com/berth/berth/internal/api/native, desc: only server chooses dialects }
            - { pkg: github.com/berth/berth/internal/api/vercel, desc: only server chooses dialects }
            - { pkg: github.com/berth/berth/internal/agent/driver/, desc: only server chooses drivers }
            - { pkg: github.com/berth/berth/internal/sandbox/runtime/namespaces, desc: only server chooses a runtime }
            - { pkg: github.com/berth/berth/internal/sandbox/runtime/oci, desc: only server chooses a runtime }
            - { pkg: github.com/berth/berth/internal/scripted, desc: the scripted model is never a fallback }
        wire-types:
          files: ["**/internal/**", "!**/internal/{server,api,folder,testbed}/**", "!$test"]
          deny: [{ pkg: github.com/berth/berth$, desc: the client's types are the native dialect }]
  exclusions:
    rules:
      # Package acp is a protocol that drivers share, and no driver.
      - { linters: [depguard], path: ^internal/agent/driver/, text: driver/acp }
      # A file that is written to has its Close checked in place.
      - { linters: [errcheck], source: "^\\s*defer .*\\.Close\\(.*\\)$" }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/berth/berth]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
