package gitconfig_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/oxygen-vcs/oxy/oxygen"
	"github.com/oxygen-vcs/oxy/oxygen/gitconfig"
)

func ExampleRead() {
	dir, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	// A program passes os.LookupEnv.
	env := map[string]string{"GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": filepath.Join(dir, "config")}
	config, err := gitconfig.Read(dir, gitconfig.Options{LookupEnv: func(name string) (string, bool) {
		value, set := env[name]
		return value, set
	}})
	if err != nil {
		fmt.Println(err)
		return
	}
	var options oxygen.Options
	if file, err := config.ExcludesFile(); err == nil && file != "" {
		options.ExcludeFiles = []string{file}
	}
	found, _ := filepath.Rel(dir, options.ExcludeFiles[0])
	fmt.Println(filepath.ToSlash(found))
	// Output: config/git/ignore
}
