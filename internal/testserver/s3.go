package testserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/oxygen-vcs/oxy/internal/blob/s3"
)

const bucket = "oxy"

// An S3Server is SeaweedFS, with one bucket and one key.
type S3Server struct {
	process
	Credentials s3.Credentials
	address     string
}

// StartS3 serves an empty bucket.
func StartS3(ctx context.Context) (*S3Server, error) {
	weed, err := exec.LookPath("weed")
	if err != nil {
		return nil, fmt.Errorf("SeaweedFS (weed) is %w", ErrMissing)
	}
	dir, err := os.MkdirTemp("", "oxy-s3-")
	if err != nil {
		return nil, err
	}
	s := &S3Server{process: process{dir: dir, quit: os.Kill}, Credentials: s3.Credentials{AccessKey: rand.Text(), SecretKey: rand.Text()}}
	if err := s.start(ctx, func() (*exec.Cmd, error) { return s.command(weed) }, s.ready); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *S3Server) command(weed string) (*exec.Cmd, error) {
	ports, err := freePorts(8)
	if err != nil {
		return nil, err
	}
	data, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(weed, "server", "-dir="+data, "-ip="+host, "-ip.bind="+host,
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
		"-volume.max=32", "-volume.minFreeSpace=100MiB",
		"-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.localSocket=s3.sock", "-s3.config=s3.json", "-s3.iam=false", "-s3.port.iceberg=0")
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		cmd.Args = append(cmd.Args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	s.address = host + ":" + ports[0]
	return cmd, os.WriteFile(filepath.Join(s.dir, "s3.json"), fmt.Appendf(nil,
		`{"identities": [{"name": "oxy", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`,
		s.Credentials.AccessKey, s.Credentials.SecretKey), 0o600)
}

func (s *S3Server) ready(ctx context.Context) error {
	client, err := minio.New(s.address, &minio.Options{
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
	return fmt.Sprintf("http://%s/%s/%s", s.address, bucket, strings.ToLower(rand.Text()))
}
