// Package s3 is a [blob.Store] in a bucket of S3, or of a server that speaks its
// protocol. It uses only the credentials that it is given.
package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/oxygen-vcs/oxy/internal/blob"
	"github.com/oxygen-vcs/oxy/internal/loopback"
)

const (
	attempts    = 4
	connections = 64
	timeout     = 2 * time.Minute // for a call, with its retries
)

// A URL is never quoted, in case somebody has put a secret in it.
var errURL = errors.New("a bucket's URL is https://HOST[:PORT]/BUCKET[/PREFIX][?region=REGION], with no credentials in it")

// Credentials are a static key. Space around each part is ignored, such as the
// end of a file's line.
type Credentials struct{ AccessKey, SecretKey string }

// Format keeps the secret out of anything that is printed.
func (Credentials) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "[hidden]") }

// MarshalText keeps the secret out of structured logs.
func (c Credentials) MarshalText() ([]byte, error) { return fmt.Append(nil, c), nil }

type store struct {
	client         *minio.Core
	bucket, prefix string
}

// IsURL reports whether text is meant for [Open], and is not a directory's path.
func IsURL(text string) bool { return strings.Contains(text, "://") }

// Open returns the store at https://HOST[:PORT]/BUCKET[/PREFIX][?region=REGION],
// once it has written, read and deleted a blob there. The bucket must exist. Only
// a server on this machine may use plain HTTP.
func Open(ctx context.Context, text string, key Credentials) (blob.Store, error) {
	s, err := newStore(text, key)
	if err != nil {
		return nil, err
	}
	if err := s.probe(ctx); err != nil {
		return nil, fmt.Errorf("trying the bucket %s, where the key must be allowed to put, get, delete and list: %w", s.bucket, err)
	}
	return s, nil
}

func newStore(text string, key Credentials) (*store, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || strings.ContainsAny(text, "@#") {
		return nil, errURL
	}
	options, err := url.ParseQuery(u.RawQuery)
	region := options["region"]
	if delete(options, "region"); err != nil || len(options) > 0 || len(region) > 1 {
		return nil, errURL
	}
	bucket, prefix, _ := strings.Cut(strings.Trim(u.Path, "/"), "/")
	if s3utils.CheckValidBucketName(bucket) != nil || prefix != "" && path.Clean("/"+prefix) != "/"+prefix {
		return nil, errURL
	}
	secure := u.Scheme == "https"
	if !secure && !loopback.Host(u.Hostname()) {
		return nil, errors.New("a bucket on another machine needs https")
	}
	access, secret := strings.TrimSpace(key.AccessKey), strings.TrimSpace(key.SecretKey)
	if access == "" || secret == "" {
		return nil, errors.New("a bucket needs an access key and a secret key")
	}
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost, transport.MaxConnsPerHost = connections, connections
	if !secure {
		transport.Proxy = nil
	}
	client, err := minio.NewCore(u.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(access, secret, ""),
		Secure: secure, Transport: transport, Region: strings.Join(region, ""), MaxRetries: attempts,
	})
	if err != nil {
		return nil, errURL
	}
	return &store{client: client, bucket: bucket, prefix: prefix}, nil
}

// probe also asks for a missing blob: without the right to list, S3 answers that
// access is denied.
func (s *store) probe(ctx context.Context) error {
	name := "probe-" + strings.ToLower(rand.Text())
	if err := s.Put(ctx, name, []byte(name)); err != nil {
		return err
	}
	data, err := s.Get(ctx, name)
	if err := errors.Join(err, s.Delete(ctx, name)); err != nil {
		return err
	}
	found, err := s.Has(ctx, name)
	if err == nil && (found || string(data) != name) {
		return errors.New("a read does not see the last write")
	}
	return err
}

func (s *store) call(ctx context.Context, name string, do func(ctx context.Context, key string) error) error {
	if err := errors.Join(ctx.Err(), blob.CheckName(name)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch err := do(ctx, path.Join(s.prefix, name)); {
	case err == nil:
		return nil
	case minio.ToErrorResponse(err).Code == minio.NoSuchKey:
		return blob.ErrNotFound
	default:
		return fmt.Errorf("S3: %w", err)
	}
}

// Put is one request, whose digests make the server refuse a damaged body. A
// bucket with Object Lock requires the MD5.
func (s *store) Put(ctx context.Context, name string, data []byte) error {
	if len(data) > blob.MaxSize {
		return blob.ErrSize
	}
	return s.call(ctx, name, func(ctx context.Context, key string) error {
		weak, strong := md5.Sum(data), sha256.Sum256(data)
		_, err := s.client.PutObject(ctx, s.bucket, key, bytes.NewReader(data), int64(len(data)),
			base64.StdEncoding.EncodeToString(weak[:]), hex.EncodeToString(strong[:]),
			minio.PutObjectOptions{DisableContentSha256: true}) // that is, no signature for each piece
		return err
	})
}

func (s *store) Get(ctx context.Context, name string) (data []byte, _ error) {
	err := s.call(ctx, name, func(ctx context.Context, key string) error {
		body, _, _, err := s.client.GetObject(ctx, s.bucket, key, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		if data, err = io.ReadAll(io.LimitReader(body, blob.MaxSize+1)); len(data) > blob.MaxSize {
			return blob.ErrSize
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

func (s *store) Has(ctx context.Context, name string) (bool, error) {
	err := s.call(ctx, name, func(ctx context.Context, key string) error {
		_, err := s.client.StatObject(ctx, s.bucket, key, minio.StatObjectOptions{})
		return err
	})
	if errors.Is(err, blob.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (s *store) Delete(ctx context.Context, name string) error {
	err := s.call(ctx, name, func(ctx context.Context, key string) error {
		return s.client.RemoveObject(ctx, s.bucket, key, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, blob.ErrNotFound) {
		return nil
	}
	return err
}
