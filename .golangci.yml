version: "2"
run:
  timeout: 15m
linters:
  enable: [bodyclose, contextcheck, errorlint, gocritic, gosec, misspell, nilerr, revive, testifylint, unconvert, unparam, usestdlibvars]
  settings:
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
