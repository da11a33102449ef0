package testserver

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/oxygen-vcs/oxy/internal/blob/s3"
	"github.com/oxygen-vcs/oxy/internal/testenv"
)

// Postgres returns the URL of an empty database, whose server ends with the test.
func Postgres(tb testing.TB) string {
	tb.Helper()
	url, err := During(tb, StartPostgres).NewDatabase(tb.Context())
	require.NoError(tb, err)
	return url
}

// S3 returns the URL of an empty bucket, whose server ends with the test.
func S3(tb testing.TB) (string, s3.Credentials) {
	tb.Helper()
	server := During(tb, StartS3)
	return server.NewPrefix(), server.Credentials
}

// Installed calls [testenv.Missing] unless both servers can be started.
func Installed(tb testing.TB) {
	tb.Helper()
	testenv.Program(tb, "minio")
	if _, err := postgresPrograms(); err != nil {
		testenv.Missing(tb, err.Error())
	}
}

// During runs a server until a test and its subtests end.
func During[Server interface{ Stop() error }](tb testing.TB, start func(context.Context) (Server, error)) Server {
	tb.Helper()
	server, err := start(tb.Context())
	if errors.Is(err, ErrMissing) {
		testenv.Missing(tb, err.Error())
	}
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, server.Stop()) })
	return server
}
