version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nilerr, revive, unconvert, wastedassign]
  exclusions:
    presets: [std-error-handling]
  settings:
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
