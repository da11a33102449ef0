package gitremote_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// An example cannot skip itself.
func TestMain(m *testing.M) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") != "true" {
		fmt.Println("skipped: git is not installed")
		return
	}
	m.Run()
}
