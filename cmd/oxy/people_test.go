package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// as NAME has that person's keys act from here on. Owner's are those that a script starts with.
func actAs(ts *testscript.TestScript, _ bool, args []string) {
	home := args[0]
	if home == "Owner" {
		home = "oxy"
	}
	ts.Setenv("OXY_HOME", filepath.Join(ts.Getenv("HOME"), home))
	ts.Setenv("OXY_NAME", args[0])
}

// joins NAME brings a new person into the repository that Owner made in the
// current directory. It sets $OWNER, and the name in capitals, to their IDs.
func joins(ts *testscript.TestScript, _ bool, args []string) {
	export := filepath.Join(ts.Getenv("WORK"), args[0]+".identity")
	actAs(ts, false, args)
	ts.Check(ts.Exec("oxy", "identity", "export"))
	ts.Check(os.WriteFile(export, []byte(ts.ReadFile("stdout")), 0o600))
	actAs(ts, false, []string{"Owner"})
	ts.Check(ts.Exec("oxy", "identity", "import", export))
	for _, name := range []string{"Owner", args[0]} {
		ts.Check(ts.Exec("oxy", "identity", "show", name))
		capture(ts, false, []string{strings.ToUpper(name), `^  ID +(\w+)`})
	}
}

// expand FILE... fills in the variables in files.
func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(os.Expand(ts.ReadFile(file), ts.Getenv)), 0o600))
	}
}
