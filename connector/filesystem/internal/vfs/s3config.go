package vfs

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/streamsql/streamsql/internal/connector"
)

// S3Options are the keys that ReadS3Options reads.
var S3Options = []string{
	"s3.endpoint", "s3.region", "s3.path.style.access", "s3.path-style-access",
	"s3.access-key", "s3.secret-key", "s3.session-token",
}

// IsS3 reports whether a path is in a bucket. Flink's other two schemes mean the same.
func IsS3(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && (scheme == "s3" || scheme == "s3a" || scheme == "s3p")
}

// splitPath returns a path's bucket and key.
func splitPath(path string) (bucket, key string) {
	_, rest, _ := strings.Cut(path, "://")
	bucket, key, _ = strings.Cut(rest, "/")
	return bucket, key
}

// S3 is an object store and the credentials for it. It connects when it is first used.
type S3 struct {
	endpoint  *url.URL
	region    string
	pathStyle bool
	keys      credentials.Value
	client    func() (*minio.Client, error)
	// hasAnswered tells an outage, which is waited out, from an address that is wrong.
	hasAnswered atomic.Bool
}

// ReadS3Options returns the store that has a table's path. An option comes before the variable for it.
func ReadS3Options(options *connector.Options, path string) *S3 {
	s := &S3{
		region:    options.String("s3.region", cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))),
		pathStyle: options.Bool("s3.path.style.access", options.Bool("s3.path-style-access", false)),
		keys: credentials.Value{
			AccessKeyID: options.String("s3.access-key", ""), SecretAccessKey: options.String("s3.secret-key", ""),
			SessionToken: options.String("s3.session-token", ""),
		},
	}
	s.client = sync.OnceValues(s.connect)
	endpoint := options.String("s3.endpoint",
		cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "s3.amazonaws.com"))
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.User != nil || strings.Trim(parsed.Path, "/") != "" ||
		parsed.Scheme != "http" && parsed.Scheme != "https" {
		options.Fail("s3.endpoint", "the S3 endpoint must be a host or a URL with no path and no user").
			WithHint("write 's3.endpoint' or AWS_ENDPOINT_URL as in 'http://localhost:9000'")
		parsed = &url.URL{}
	}
	s.endpoint = parsed
	if bucket, _ := splitPath(path); bucket == "" || strings.ContainsAny(bucket, wildcards+"@:") {
		options.Fail("path", "the path must name one bucket, as in 's3://bucket/folder'")
	}
	return s
}

func (s *S3) connect() (*minio.Client, error) {
	if _, err := s.findKeys(); err != nil {
		return nil, err
	}
	// Requests are repeated here, and not by the client, so that the user can be told.
	options := &minio.Options{
		Creds: credentials.New(keyProvider{s}), Secure: s.endpoint.Scheme == "https", Region: s.region, MaxRetries: 1,
	}
	if s.pathStyle {
		options.BucketLookup = minio.BucketLookupPath
	}
	return minio.New(s.endpoint.Host, options)
}

// findKeys looks at the options, the variables and the shared credentials file, in that order. Without
// keys, requests are anonymous. It never asks another host or runs a program, as the client's own
// providers would for a profile with single sign-on, or on a cloud machine.
func (s *S3) findKeys() (keys credentials.Value, err error) {
	keys = s.keys
	if keys.AccessKeyID == "" && keys.SecretAccessKey == "" {
		keys = credentials.Value{
			AccessKeyID: os.Getenv("AWS_ACCESS_KEY_ID"), SecretAccessKey: os.Getenv("AWS_SECRET_ACCESS_KEY"),
			SessionToken: os.Getenv("AWS_SESSION_TOKEN"),
		}
	}
	if keys.AccessKeyID == "" && keys.SecretAccessKey == "" {
		keys, err = sharedKeys()
	}
	keys.SignerType = credentials.SignatureV4
	switch {
	case (keys.AccessKeyID == "") != (keys.SecretAccessKey == ""):
		return keys, errors.New("the S3 credentials need both an access key and a secret key")
	case keys.AccessKeyID == "":
		keys.SignerType = credentials.SignatureAnonymous
	}
	return keys, err
}

func sharedKeys() (credentials.Value, error) {
	home, _ := os.UserHomeDir() // without one there is no such file
	path := os.Getenv("AWS_SHARED_CREDENTIALS_FILE")
	if path == "" && home != "" {
		path = filepath.Join(home, ".aws", "credentials")
	}
	content, err := os.ReadFile(path)
	if UnlessMissing(err) != nil {
		return credentials.Value{}, err
	}
	file, err := ini.Load(content)
	if err != nil { // its message would show a line, which may hold a key
		return credentials.Value{}, fmt.Errorf("%s is not a credentials file", path)
	}
	name := os.Getenv("AWS_PROFILE")
	profile := file.Section(cmp.Or(name, "default"))
	keys := credentials.Value{
		AccessKeyID:     profile.Key("aws_access_key_id").String(),
		SecretAccessKey: profile.Key("aws_secret_access_key").String(),
		SessionToken:    profile.Key("aws_session_token").String(),
	}
	if name != "" && keys.AccessKeyID == "" {
		return keys, fmt.Errorf("%s has no keys for the profile %q that AWS_PROFILE names", path, name)
	}
	return keys, nil
}

// keyProvider finds the keys for each request, so that a long job takes those that replace expired ones.
type keyProvider struct{ store *S3 }

func (p keyProvider) Retrieve() (credentials.Value, error) { return p.store.findKeys() }

func (p keyProvider) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return p.store.findKeys()
}

func (keyProvider) IsExpired() bool { return true }
