// Command generate builds module.wasm.gz in the current directory, and notes in
// module.sum what it was built from. One version of Go gives the same bytes on any machine.
package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	modulePackage = "github.com/oxygen-vcs/oxy/internal/opaque/browser/module"
	moduleFile    = "module.wasm.gz"
	sumFile       = "module.sum"
)

func main() {
	module, err := build()
	if err != nil {
		log.Fatal(err)
	}
	sum, err := summary(runtime.Version(), module)
	if err == nil {
		err = errors.Join(os.WriteFile(moduleFile, module, 0o644), os.WriteFile(sumFile, []byte(sum), 0o644))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// goTool runs go for the module's platform, without the settings of whoever runs it.
func goTool(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=-mod=readonly", "GOWASM=", "GOEXPERIMENT=", "GOFIPS140=off", "GOWORK=off", "CGO_ENABLED=0")
	cmd.Stderr = os.Stderr
	return cmd.Output()
}

func build() ([]byte, error) {
	dir, err := os.MkdirTemp("", "oxy-module-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "module.wasm")
	if _, err := goTool("build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", path, modulePackage); err != nil {
		return nil, err
	}
	module, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level exists
	_, err = w.Write(module)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

// summary lists the version of Go, the other modules' versions, and the hashes of this one's files and of the result.
func summary(version string, module []byte) (string, error) {
	const format = `{{with .Module}}{{if .Main}}{{range $.GoFiles}}{{$.ImportPath}}/{{.}}	{{$.Dir}}/{{.}}
{{end}}{{else}}{{.Path}} {{.Version}}
{{end}}{{end}}`
	listed, err := goTool("list", "-deps", "-f", format, modulePackage)
	if err != nil {
		return "", err
	}
	lines, seen := []string{version}, map[string]bool{"": true}
	for line := range strings.SplitSeq(string(listed), "\n") {
		if name, path, isFile := strings.Cut(line, "\t"); isFile {
			source, err := os.ReadFile(path)
			if err != nil {
				return "", err
			}
			// A checkout may have changed the line ends, which the compiler ignores.
			line = fmt.Sprintf("%s %x", name, sha256.Sum256(bytes.ReplaceAll(source, []byte("\r\n"), []byte("\n"))))
		}
		if !seen[line] {
			lines, seen[line] = append(lines, line), true
		}
	}
	return fmt.Sprintf("%s\n%s %x\n", strings.Join(lines, "\n"), moduleFile, sha256.Sum256(module)), nil
}
