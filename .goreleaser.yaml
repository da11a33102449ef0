# Run this through .ci/release, which also checks what it makes.
version: 2
project_name: oxy

before:
  hooks:
    - go mod vendor -o .release/modules # for their licences

builds:
  - &program
    id: oxy
    binary: oxy
    main: ./cmd/oxy
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # The same commit and Go release give the same bytes, wherever they are built.
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - { <<: *program, id: oxy-hub, binary: oxy-hub, main: ./cmd/oxy-hub }
  - { <<: *program, id: oxy-mcp, binary: oxy-mcp, main: ./cmd/oxy-mcp }
  - { <<: *program, id: oxy-qr, binary: oxy-qr, main: ./cmd/oxy-qr }
  - { <<: *program, id: git-remote-oxy, binary: git-remote-oxy, main: ./cmd/git-remote-oxy }

archives:
  - name_template: "oxy_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    formats: [tar.gz]
    format_overrides:
      - { goos: windows, formats: [zip] }
    builds_info: { owner: root, group: root, mode: 0o755, mtime: "{{ .CommitDate }}" }
    files:
      - { src: README.md, info: &text { owner: root, group: root, mode: 0o644, mtime: "{{ .CommitDate }}" } }
      - { src: CHANGELOG.md, info: *text }
      - { src: LICENSE, info: *text }
      - { src: docs, dst: docs, info: *text }
      - { src: ".release/modules/**/{LICENSE,LICENCE,COPYING,NOTICE}*", dst: licences, info: *text }

checksum:
  name_template: SHA256SUMS

signs:
  - artifacts: checksum
    cmd: ssh-keygen
    args: [-Y, sign, -n, oxy-release, -f, "{{ .Env.RELEASE_KEY }}", "${artifact}"]

changelog:
  disable: true
release:
  disable: true
