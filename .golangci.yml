version: "2"
run:
  build-tags: [integration]
linters:
  default: standard
  enable: [bodyclose, errorlint, gocognit, gocritic, misspell, nilerr, revive, unconvert, unparam, usetesting]
  settings:
    gocritic:
      enabled-checks: [initClause]
    gocognit:
      min-complexity: 30
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
