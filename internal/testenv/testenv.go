// Package testenv sets up tests: their outside programs and their seeds.
package testenv

import (
	"flag"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	_ "pgregory.net/rapid" // defines the flags that Seeded sets
)

// Program returns the path of an outside program, or calls Missing.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is not installed")
	}
	return path
}

// Missing skips the test and says why. Under CI=true it fails the test.
func Missing(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// Seeded is a TestMain for packages with property tests. It makes them
// repeatable, unless -rapid.seed asks for other cases.
func Seeded(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// Checks has a slow property test try n cases, unless -rapid.checks says how many.
func Checks(tb testing.TB, n int) {
	tb.Helper()
	if checks := flag.Lookup("rapid.checks").Value; checks.String() == flag.Lookup("rapid.checks").DefValue {
		usual := checks.String()
		tb.Cleanup(func() { _ = checks.Set(usual) })
		_ = checks.Set(strconv.Itoa(n)) // a number always parses
	}
}

// Allocated returns how many bytes the whole program allocates while do runs.
func Allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
