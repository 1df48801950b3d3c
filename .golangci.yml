version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, nolintlint, revive, rowserrcheck, unconvert, usetesting]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way:
    # cmd → server → api → plain → chat, build → fleet, eventlog → driver, sandbox, snapshot, gateway, store → event
    depguard:
      rules:
        client:
          files: ["${config-path}/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/berth/berth/event, github.com/coder/websocket]
        event:
          files: ["**/event/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        below-server:
          files: ["**/internal/**", "!**/internal/{server,testbed}/**", "!$test"]
          deny:
            - { pkg: github.com/berth/berth/internal/driver/, desc: only server chooses drivers }
            - { pkg: github.com/berth/berth/internal/sandbox/namespaces, desc: only server chooses a runtime }
            - { pkg: github.com/berth/berth/internal/sandbox/oci, desc: only server chooses a runtime }
            - { pkg: github.com/berth/berth/internal/api/, desc: only server chooses dialects }
            - { pkg: github.com/berth/berth/internal/scripted, desc: the scripted model is never a fallback }
            - { pkg: github.com/berth/berth/internal/server, desc: imports point down }
        below-api:
          files: ["**/internal/**", "!**/internal/{server,api,config,testbed}/**", "!$test"]
          deny:
            - { pkg: github.com/berth/berth/internal/api, desc: nothing outside api knows a dialect }
            - { pkg: github.com/berth/berth$, desc: the client's types are the native dialect }
        below-chat:
          files: ["**/internal/**", "!**/internal/{server,api,plain,chat,build,pool,testbed}/**", "!**/*test/**", "!$test"]
          deny:
            - { pkg: github.com/berth/berth/internal/chat, desc: imports point down }
            - { pkg: github.com/berth/berth/internal/plain, desc: imports point down }
            - { pkg: github.com/berth/berth/internal/build, desc: imports point down }
            - { pkg: github.com/berth/berth/internal/config, desc: only server reads settings }
            - { pkg: github.com/berth/berth/internal/fleet, desc: imports point down }
            - { pkg: github.com/berth/berth/internal/eventlog, desc: imports point down }
            - { pkg: github.com/berth/berth/internal/pool, desc: imports point down }
        pool:
          files: ["**/internal/pool/**"]
          deny:
            - { pkg: github.com/berth/berth/internal/config, desc: only server reads settings }
            - { pkg: github.com/berth/berth/internal/build, desc: imports point down }
  exclusions:
    rules:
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
