package vfs

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
)

// withoutAWS keeps the machine's own settings from a test.
func withoutAWS(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "credentials"))
}

func TestKeysComeFromOptionsThenVariablesThenTheFile(t *testing.T) {
	withoutAWS(t)
	expect := func(want string, options ...string) {
		t.Helper()
		keys, err := ReadS3Options(connectortest.Options(options...), "s3://bucket").findKeys()
		got := keys.AccessKeyID + "/" + keys.SecretAccessKey
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("/")
	profiles := "[default]\naws_access_key_id = a\naws_secret_access_key = b\n[other]\nregion = x\n"
	if err := os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("a/b")
	t.Setenv("AWS_PROFILE", "other")
	expect(`no keys for the profile "other" that AWS_PROFILE names`)
	t.Setenv("AWS_ACCESS_KEY_ID", "c")
	expect("both an access key and a secret key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "d")
	expect("c/d")
	expect("e/f", "s3.access-key=e", "s3.secret-key=f")
}

func TestPassingFaultsAreRetriedAndLastingOnesAreNot(t *testing.T) {
	withoutAWS(t)
	const content = "the bytes of an object"
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := requests.Add(1); {
		case strings.HasSuffix(r.URL.Path, "/private"):
			w.WriteHeader(http.StatusForbidden)
		case n == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case n == 3:
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			w.Header().Set("Content-Length", "22")
			_, _ = io.WriteString(w, content[:5]) // the download breaks off
		default:
			http.ServeContent(w, r, "", time.Now(), strings.NewReader(content))
		}
	}))
	defer server.Close()
	warnings := 0
	store := ReadS3Options(connectortest.Options("s3.endpoint="+server.URL, "s3.region=here"), "s3://bucket").
		FS(t.Context(), func(_, _ string) { warnings++ })
	opened, err := store.Open("s3://bucket/a")
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	if got, err := io.ReadAll(opened); string(got) != content || err != nil || warnings != 2 {
		t.Errorf("got %q and %v after %d warnings", got, err, warnings)
	}
	_, err = store.Open("s3://bucket/private")
	if err == nil || !strings.Contains(err.Error(), "refuses access") || warnings != 2 {
		t.Errorf("got %v after %d warnings", err, warnings)
	}
}
