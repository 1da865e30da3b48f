version: "2"
linters:
  default: standard
  enable: [errorlint, lll, misspell, nilerr, revive, unconvert, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      # These return a fault that is already recorded, so that a hint can be added to it or a test can look at it.
      exclude-functions:
        - (*github.com/streamsql/streamsql/internal/connector.Options).Fail
        - (*github.com/streamsql/streamsql/internal/diag.Error).Suggest
        - (*github.com/streamsql/streamsql/internal/diag.Error).WithHint
        - (*github.com/streamsql/streamsql/internal/diag.Error).WithState
        - (*github.com/streamsql/streamsql/flink/export.speller).refuse
        - (*github.com/streamsql/streamsql/tests/internal/harness.Database).ExpectError
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [ect] # Java's short name for the zone of Paris
    revive:
      rules:
        - name: package-comments
        - name: context-as-argument
        - name: error-return
        - name: indent-error-flow
        - name: unreachable-code
        - name: var-naming
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
