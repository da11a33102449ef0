package identity

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkLoadKeyAndSign(b *testing.B) {
	data, err := key("owner").Export("")
	require.NoError(b, err)
	for b.Loop() {
		stored, err := ParseKeyFile(data, nil)
		require.NoError(b, err)
		_, _, err = Sign(stored, testDomain, data[:100])
		require.NoError(b, err)
	}
}

func BenchmarkVerify(b *testing.B) {
	envelope, _, err := Sign(key("owner"), testDomain, nil)
	require.NoError(b, err)
	public := key("owner").Public()
	for b.Loop() {
		require.NoError(b, envelope.Verify(testDomain, public))
	}
}

// BenchmarkThousandAgents loads a chain in which no grant ever expires.
func BenchmarkThousandAgents(b *testing.B) {
	m := newMachine(b)
	for i := range 1000 {
		m.delegate("owner", start+Time(i), agent(fmt.Sprint("agent", i), 0))
	}
	run := func(name string, load func(*Directory, ...[]byte) error, records [][]byte) {
		b.Run(name, func(b *testing.B) {
			var size int64
			for _, data := range records {
				size += int64(len(data))
			}
			b.SetBytes(size)
			for b.Loop() {
				require.NoError(b, load(NewDirectory(m.Repo()), records...))
			}
		})
	}
	run("RestoreHead", (*Directory).Restore, m.present())
	run("RestoreAll", (*Directory).Restore, m.records)
	run("AddAll", (*Directory).Add, m.records)
}
