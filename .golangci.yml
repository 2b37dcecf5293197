version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling]
    rules:
      # There, float32(a*b) is what stops the compiler from fusing a multiply and an add.
      - path: ^adam/
        linters: [unconvert]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
