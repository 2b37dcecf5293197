version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert]
  settings:
    misspell:
      ignore-rules: [rela] # ELF's word for a relocation
  exclusions:
    presets: [std-error-handling]
    rules:
      # There, float32(a*b) is what stops the compiler from fusing a multiply and an add.
      - path: ^adam/
        linters: [unconvert]
      # Only builds without their assembly or cgo call these.
      - path: ^builder/(bench|internal/emit/asm/framebench)/.*_twin\.go
        linters: [unused]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
