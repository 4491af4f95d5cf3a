# The Makefile pins the version.
version: "2"

run:
  build-tags: [integration, contract, bench]

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nolintlint
    - reassign
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Who may import whom. Each rule but the last two lists all of our packages that its files may import; tests are free.
    # An entry is a prefix unless it ends in $.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/internal/{wait,fatal,userfile,version,yamltext}/**", "!$test"]
          deny: &ours
            - pkg: github.com/snconnect/snconnect/
              desc: it is not among the packages that .golangci.yml lets this one import
        servicenow:
          list-mode: lax
          files: ["**/internal/servicenow/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/keystore$
            - github.com/snconnect/snconnect/internal/version$
            - github.com/snconnect/snconnect/internal/wait$
        catalog:
          list-mode: lax
          files: ["**/internal/servicenow/catalog/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/wait$
        capture-checkpoint:
          list-mode: lax
          files: ["**/internal/capture/{checkpoint,health}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/wait$
        capture-scan:
          list-mode: lax
          files: ["**/internal/capture/scan/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/capture/checkpoint$
            - github.com/snconnect/snconnect/internal/capture/health$
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/servicenow/catalog$
            - github.com/snconnect/snconnect/internal/wait$
        capture-shape:
          list-mode: lax
          files: ["**/internal/capture/shape/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/servicenow/catalog$
            - github.com/snconnect/snconnect/internal/wait$
        capture-emit:
          list-mode: lax
          files: ["**/internal/capture/emit/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/capture/checkpoint$
            - github.com/snconnect/snconnect/internal/capture/health$
            - github.com/snconnect/snconnect/internal/capture/shape$
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/wait$
        # Neither may import the other.
        capture-snapshot-and-tail:
          list-mode: lax
          files: ["**/internal/capture/{snapshot,tail}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/capture/checkpoint$
            - github.com/snconnect/snconnect/internal/capture/emit$
            - github.com/snconnect/snconnect/internal/capture/health$
            - github.com/snconnect/snconnect/internal/capture/scan$
            - github.com/snconnect/snconnect/internal/capture/shape$
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/servicenow/catalog$
            - github.com/snconnect/snconnect/internal/wait$
        capture:
          list-mode: lax
          files: ["**/internal/capture/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/capture/
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/servicenow/catalog$
            - github.com/snconnect/snconnect/internal/wait$
        apply:
          list-mode: lax
          files: ["**/internal/apply/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/wait$
        apply-targets:
          list-mode: lax
          files: ["**/internal/apply/*/**", "!**/applytest/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/apply$
            - github.com/snconnect/snconnect/internal/apply/flat$
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/servicenow/catalog$
            - github.com/snconnect/snconnect/internal/wait$
        kafka:
          list-mode: lax
          files: ["**/internal/kafka/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/wait$
        keystore:
          list-mode: lax
          files: ["**/internal/keystore/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/userfile$
            - github.com/snconnect/snconnect/internal/wait$
        kafka-users:
          list-mode: lax
          files: ["**/internal/{hermes,coordination,inspect}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/kafka$
            - github.com/snconnect/snconnect/internal/keystore$
            - github.com/snconnect/snconnect/internal/wait$
        status:
          list-mode: lax
          files: ["**/internal/status/*.go", "!$test"]
          deny: *ours
        status-live:
          list-mode: lax
          files: ["**/internal/status/live/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/apply$
            - github.com/snconnect/snconnect/internal/capture
            - github.com/snconnect/snconnect/internal/servicenow$
            - github.com/snconnect/snconnect/internal/status$
            - github.com/snconnect/snconnect/internal/version$
            - github.com/snconnect/snconnect/internal/wait$
        status-gather:
          list-mode: lax
          files: ["**/internal/status/gather/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/capture
            - github.com/snconnect/snconnect/internal/checkpoints$
            - github.com/snconnect/snconnect/internal/components/boltcache$
            - github.com/snconnect/snconnect/internal/control$
            - github.com/snconnect/snconnect/internal/pipeline$
            - github.com/snconnect/snconnect/internal/plugin/
            - github.com/snconnect/snconnect/internal/replicate$
            - github.com/snconnect/snconnect/internal/status
        plugin:
          list-mode: lax
          files: ["**/internal/plugin/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/apply
            - github.com/snconnect/snconnect/internal/capture
            - github.com/snconnect/snconnect/internal/coordination$
            - github.com/snconnect/snconnect/internal/fatal$
            - github.com/snconnect/snconnect/internal/hermes$
            - github.com/snconnect/snconnect/internal/kafka$
            - github.com/snconnect/snconnect/internal/keystore$
            - github.com/snconnect/snconnect/internal/plugin/
            - github.com/snconnect/snconnect/internal/servicenow
            - github.com/snconnect/snconnect/internal/status
            - github.com/snconnect/snconnect/internal/userfile$
            - github.com/snconnect/snconnect/internal/version$
            - github.com/snconnect/snconnect/internal/wait$
        components:
          list-mode: lax
          files: ["**/internal/components/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/components/
            - github.com/snconnect/snconnect/internal/fatal$
            - github.com/snconnect/snconnect/internal/kafka$
            - github.com/snconnect/snconnect/internal/plugin/
            - github.com/snconnect/snconnect/internal/status
            - github.com/snconnect/snconnect/internal/version$
            - github.com/snconnect/snconnect/internal/wait$
        # boltcache is here for the error that says that another process holds its file.
        command-logic:
          list-mode: lax
          files: ["**/internal/{pipeline,check,checkpoints,control,discover,starter,preview,verify,migrate,replicate,console}/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/apply
            - github.com/snconnect/snconnect/internal/capture
            - github.com/snconnect/snconnect/internal/checkpoints$
            - github.com/snconnect/snconnect/internal/components/boltcache$
            - github.com/snconnect/snconnect/internal/control$
            - github.com/snconnect/snconnect/internal/console/page$
            - github.com/snconnect/snconnect/internal/coordination$
            - github.com/snconnect/snconnect/internal/discover$
            - github.com/snconnect/snconnect/internal/fatal$
            - github.com/snconnect/snconnect/internal/hermes$
            - github.com/snconnect/snconnect/internal/inspect$
            - github.com/snconnect/snconnect/internal/kafka$
            - github.com/snconnect/snconnect/internal/keystore$
            - github.com/snconnect/snconnect/internal/pipeline$
            - github.com/snconnect/snconnect/internal/plugin/
            - github.com/snconnect/snconnect/internal/replicate$
            - github.com/snconnect/snconnect/internal/servicenow
            - github.com/snconnect/snconnect/internal/status
            - github.com/snconnect/snconnect/internal/userfile$
            - github.com/snconnect/snconnect/internal/verify$
            - github.com/snconnect/snconnect/internal/version$
            - github.com/snconnect/snconnect/internal/wait$
            - github.com/snconnect/snconnect/internal/yamltext$
        registration:
          list-mode: lax
          files: ["**/{input,output}/*.go", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/plugin/
        # A fake that shared code with the client would share its mistakes.
        fake:
          list-mode: lax
          files: ["**/internal/fake/**", "!$test"]
          deny: *ours
          allow:
            - github.com/snconnect/snconnect/internal/fake
        benthos:
          list-mode: lax
          files:
            - $all
            - "!$test"
            - "!**/internal/{plugin,components,pipeline,command,tools}/**"
            - "!**/{input,output}/*.go"
            - "!**/examples/custom-build/*.go"
            - "!**/tests/{harness,e2e,integration,contract,bench,released}/**"
          deny:
            - pkg: github.com/redpanda-data/benthos/
              desc: an engine knows nothing of Benthos; put the adapter under internal/plugin
        cli:
          list-mode: lax
          files: [$all, "!**/internal/command/**"]
          deny:
            - pkg: github.com/urfave/cli/
              desc: flags belong under internal/command, so that the logic can be called without them
    errorlint:
      # Leaving a cause out of the chain with %v is sometimes the point.
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
