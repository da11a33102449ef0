package testserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/oxygen-vcs/oxy/internal/blob/s3"
)

const bucket = "oxy"

// An S3Server is MinIO, with one bucket and one key.
type S3Server struct {
	process
	Credentials s3.Credentials
}

// StartS3 serves an empty bucket.
func StartS3(ctx context.Context) (*S3Server, error) {
	program, err := exec.LookPath("minio")
	if err != nil {
		return nil, fmt.Errorf("MinIO's server (minio) is %w", ErrMissing)
	}
	dir, err := os.MkdirTemp("", "oxy-s3-")
	if err != nil {
		return nil, err
	}
	s := &S3Server{process: process{dir: dir, quit: os.Kill}, Credentials: s3.Credentials{AccessKey: rand.Text(), SecretKey: rand.Text()}}
	if err := s.start(ctx, func() (*exec.Cmd, error) { return s.command(program), nil }, s.ready); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *S3Server) command(program string) *exec.Cmd {
	cmd := exec.Command(program, "server", "--quiet", "--address", s.address(), "data")
	cmd.Env = []string{
		"MINIO_ROOT_USER=" + s.Credentials.AccessKey, "MINIO_ROOT_PASSWORD=" + s.Credentials.SecretKey,
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off",
	}
	return cmd
}

func (s *S3Server) address() string { return host + ":" + s.port }

func (s *S3Server) ready(ctx context.Context) error {
	client, err := minio.New(s.address(), &minio.Options{
		Creds: credentials.NewStaticV4(s.Credentials.AccessKey, s.Credentials.SecretKey, ""), Region: "us-east-1", MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	if err := client.MakeBucket(ctx, bucket, minio.MakeBucketOptions{}); err != nil &&
		minio.ToErrorResponse(err).Code != minio.BucketAlreadyOwnedByYou {
		return err
	}
	_, err = s3.Open(ctx, s.NewPrefix(), s.Credentials)
	return err
}

// NewPrefix returns the URL of an empty part of the bucket.
func (s *S3Server) NewPrefix() string {
	return fmt.Sprintf("http://%s/%s/%s", s.address(), bucket, strings.ToLower(rand.Text()))
}
