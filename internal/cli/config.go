package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/oxygen-vcs/oxy/internal/tomlerr"
)

const (
	configFile = "config.toml"
	maxConfig  = 1 << 20
)

type config struct {
	RevsetAliases map[string]string `toml:"revset-aliases"`
}

// revsetAliases reads the user's aliases and then the repository's, which win.
func (a *app) revsetAliases() (map[string]string, error) {
	aliases, origins := map[string]string{}, map[string]string{}
	for _, dir := range []string{string(keyHome()), filepath.Join(a.repo.Root(), storeDir)} {
		if dir == "" {
			continue
		}
		path := filepath.Join(dir, configFile)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, failf(codeConfig, "%v", err)
		}
		c, err := parseConfig(path, text)
		if err != nil {
			return nil, err
		}
		for name, definition := range c.RevsetAliases {
			aliases[name], origins[name] = definition, origin(path, text, name)
		}
	}
	a.aliasOrigins = origins
	return aliases, nil
}

func parseConfig(path string, text []byte) (c config, err error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bytes.IndexByte(text, 0) >= 0 {
		return c, failf(codeConfig, "%s:1: this looks like UTF-16: save the file as UTF-8", path)
	}
	if len(text) > maxConfig {
		return c, failf(codeConfig, "%s has more than %d bytes", path, maxConfig)
	}
	if key, line, err := tomlerr.FirstUnknown(text, func(key []string) bool { return strings.EqualFold(key[0], "revset-aliases") }); err != nil {
		return c, failf(codeConfig, "%s: %v", path, err)
	} else if key != nil {
		return c, failf(codeConfig, "%s:%d: there is no setting %.80q: aliases go under [revset-aliases]", path, line, strings.Join(key, "."))
	}
	err = toml.Unmarshal(text, &c)
	if mistake, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, reason := tomlerr.Explain(text, mistake)
		f := failf(codeConfig, "%s:%d: %s", path, line, reason)
		f.detail = []string{"Under [revset-aliases], each line reads: name = 'REVSET', or 'name(x)' = 'REVSET'"}
		return c, f
	}
	if err != nil {
		return c, failf(codeConfig, "%s: %v", path, err)
	}
	return c, nil
}

// origin names the line that begins with an alias's key, or else only the file.
func origin(path string, text []byte, key string) string {
	for i, line := range strings.Split(string(text), "\n") {
		if name, _, found := strings.Cut(line, "="); found && strings.Trim(name, " \t'\"") == key {
			return fmt.Sprintf("%s:%d", path, i+1)
		}
	}
	return path
}
