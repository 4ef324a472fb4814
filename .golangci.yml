version: "2"
run:
  timeout: 15m
linters:
  enable: [bodyclose, contextcheck, depguard, errorlint, gocritic, gosec, misspell, nilerr, revive, testifylint, unconvert, unparam, usestdlibvars]
  settings:
    # Imports run one way: cmd, then components and costsvc, then internal. Tests may import anything.
    # The compiler keeps cmd to itself, because it has only main packages and their internal ones.
    depguard:
      rules:
        model:
          list-mode: lax
          files: ["${base-path}/internal/model/**", "!$test"]
          allow:
            - github.com/gputoll/gputoll/internal/model/
            - github.com/gputoll/gputoll/internal/disk/wire
          deny:
            - {pkg: github.com/gputoll/gputoll/, desc: the model imports disk/wire at most}
        disk:
          list-mode: lax
          files: ["${base-path}/internal/disk/**", "!$test"]
          allow:
            - github.com/gputoll/gputoll/internal/disk/
          deny:
            - {pkg: github.com/gputoll/gputoll/, desc: disk imports nothing above it}
        transport:
          list-mode: lax
          files: ["${base-path}/internal/transport/**", "!$test"]
          allow:
            - github.com/gputoll/gputoll/internal/transport/
            - github.com/gputoll/gputoll/internal/model/
          deny:
            - {pkg: github.com/gputoll/gputoll/, desc: transport imports only the model}
        # The file holds the cost service's own settings types, so config may import costsvc. So may litellm, which both it and cmd use.
        config:
          list-mode: lax
          files: ["${base-path}/internal/config/**", "${base-path}/internal/litellm/**", "!$test"]
          deny:
            - {pkg: github.com/gputoll/gputoll/receivers, desc: components are wired in cmd/gputoll/internal/app}
            - {pkg: github.com/gputoll/gputoll/processors, desc: components are wired in cmd/gputoll/internal/app}
            - {pkg: github.com/gputoll/gputoll/exporters, desc: components are wired in cmd/gputoll/internal/app}
            - {pkg: github.com/gputoll/gputoll/extensions, desc: components are wired in cmd/gputoll/internal/app}
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/config/**", "!${base-path}/internal/litellm/**", "!${base-path}/internal/testutil/**", "!$test"]
          deny:
            - {pkg: github.com/gputoll/gputoll/receivers, desc: internal is below components and costsvc}
            - {pkg: github.com/gputoll/gputoll/processors, desc: internal is below components and costsvc}
            - {pkg: github.com/gputoll/gputoll/exporters, desc: internal is below components and costsvc}
            - {pkg: github.com/gputoll/gputoll/extensions, desc: internal is below components and costsvc}
            - {pkg: github.com/gputoll/gputoll/costsvc, desc: internal is below components and costsvc}
        # llm_cost prices spans by the rules that price the ledger.
        components:
          list-mode: lax
          files: ["${base-path}/receivers/**", "${base-path}/processors/**", "${base-path}/exporters/**", "${base-path}/extensions/**", "!$test"]
          allow:
            - github.com/gputoll/gputoll/costsvc/pricing$
          deny:
            - {pkg: github.com/gputoll/gputoll/costsvc, desc: components reach the cost service over HTTP and have their own Config}
            - {pkg: github.com/gputoll/gputoll/internal/config, desc: components reach the cost service over HTTP and have their own Config}
        costsvc:
          list-mode: lax
          files: ["${base-path}/costsvc/**", "!$test"]
          deny:
            - {pkg: github.com/gputoll/gputoll/receivers, desc: what both need belongs in internal/model}
            - {pkg: github.com/gputoll/gputoll/processors, desc: what both need belongs in internal/model}
            - {pkg: github.com/gputoll/gputoll/exporters, desc: what both need belongs in internal/model}
            - {pkg: github.com/gputoll/gputoll/extensions, desc: what both need belongs in internal/model}
        # A package whose name ends in "test" is a helper for tests.
        testutil:
          list-mode: lax
          files: ["$all", "!${base-path}/internal/testutil/**", "!${base-path}/**test/*.go", "!$test"]
          deny:
            - {pkg: github.com/gputoll/gputoll/internal/testutil, desc: only tests may import it}
    gosec:
      excludes:
        - G115 # integer conversions: the record formats reinterpret bits on purpose, and inputs are bounded where they enter
        - G304 # files named by the operator are the point of a configuration
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gosec, contextcheck] # test helpers take their context from t
      - path: internal/model/attr/attr\.go
        text: G101 # names of attributes that count tokens
formatters:
  enable: [gofumpt]
