//go:build unix

package crash

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const accessKey, secretKey, bucket = "streamsql", "streamsql-secret", "tables"

// freePorts returns the first of eight ports in a row that are free.
func freePorts(t *testing.T) int {
	for first := 21000 + os.Getpid()%1000*8; first < 32000; first += 8 {
		free := 0
		for port := first; port < first+8; port++ {
			if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
				free++
				must(t, listener.Close())
			}
		}
		if free == 8 {
			return first
		}
	}
	t.Fatal("no ports are free")
	return 0
}

// startStore runs a store with one bucket, and points the AWS variables at it and at nothing else.
func startStore(t *testing.T) *minio.Client {
	if os.Getenv("STREAMSQL_S3") == "" {
		t.Skip("set STREAMSQL_S3=1 to test against SeaweedFS")
	}
	f, port := newFolder(t), strconv.Itoa(freePorts(t))
	log, err := os.Create(f.path("log"))
	must(t, err)
	defer log.Close()
	server := exec.Command("../../scripts/s3-server", f.path("data"), port)
	server.Stdout, server.Stderr = log, log
	must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() }) // it may have failed to start

	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", f.path("none"))
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:"+port)
	t.Setenv("AWS_ACCESS_KEY_ID", accessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
	client, err := minio.New("127.0.0.1:"+port,
		&minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, "")})
	must(t, err)
	for deadline := time.Now().Add(5 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		_ = client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) // it may be there from the last try
		_, err := client.PutObject(t.Context(), bucket, "ready", strings.NewReader("1"), 1, minio.PutObjectOptions{})
		if err == nil {
			return client
		}
		if time.Now().After(deadline) {
			t.Fatalf("the store did not start: %v\n%s", err, f.read("log"))
		}
	}
}

func TestS3(t *testing.T) {
	client := startStore(t)
	put := func(t *testing.T, key, content string) {
		_, err := client.PutObject(t.Context(), bucket, key, strings.NewReader(content), int64(len(content)),
			minio.PutObjectOptions{})
		must(t, err)
	}
	expectNoSegments := func(t *testing.T) {
		for object := range client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Recursive: true}) {
			must(t, object.Err)
			if strings.HasPrefix(filepath.Base(object.Key), ".") {
				t.Fatalf("%s was left behind", object.Key)
			}
		}
	}
	under := func(folder string) func(string) string {
		return func(name string) string { return "s3://" + bucket + "/" + folder + "/" + name }
	}

	t.Run("reading", func(t *testing.T) {
		f := newFolder(t)
		put(t, "in/a b+c.csv", "n\n1\n")
		put(t, "in/deep/b.csv.gz", f.gzipped("n\n2\n"))
		put(t, "in/_hidden/c.csv", "n\n4\n")
		put(t, "inner.csv", "n\n8\n")
		for path, sum := range map[string]int{
			"in": 3, "in/": 3, "in/*.csv": 1, "in/**/*.gz": 2, "in*": 11, "inner.csv": 8, "in/a b+c.csv": 1,
		} {
			got := f.succeed("--format=csv", "-c", "SELECT SUM(n) AS s FROM 's3://tables/"+path+"'")
			if got != fmt.Sprintf("s\n%d\n", sum) {
				t.Errorf("%s: got %q, want %d", path, got, sum)
			}
		}
		f.expect(1, "no such file or folder", "-c", "SELECT * FROM 's3://tables/none.csv'")
		f.expect(1, "no bucket called other", "-c", "SELECT * FROM 's3://other/a.csv'")
		p := f.expect(1, "refuses access", "-c", `CREATE TABLE t (n INT) WITH ('path' = 's3://tables/inner.csv',
			's3.access-key' = 'streamsql', 's3.secret-key' = 'mistaken');
			SELECT * FROM t`)
		if strings.Contains(p.stderr.String(), "mistaken") {
			t.Errorf("the error shows the key: %s", &p.stderr)
		}
	})

	t.Run("arriving and replaced objects", func(t *testing.T) {
		for _, c := range []struct{ option, next string }{
			{"'source.monitor-interval' = '50 ms'", "b.csv"}, {"'reload' = 'true'", "a.csv"},
		} {
			put(t, c.next+"-live/a.csv", "1\n")
			p := newFolder(t).startLive("-c", "CREATE TABLE t (n INT) WITH ('path' = 's3://tables/"+c.next+"-live', "+
				c.option+"); SELECT * FROM t")
			p.await("stdout", "+I,1", 1)
			put(t, c.next+"-live/"+c.next, "2\n")
			p.await("stdout", "+I,2", 1)
			p.stop()
		}
	})

	t.Run("adding and overwriting", func(t *testing.T) {
		for _, target := range []string{"one.csv.gz'", "one.parquet'", "folder', 'format' = 'json'"} {
			got := newFolder(t).succeed("--format=csv", "-c", "CREATE TABLE t (n INT) WITH ('path' = 's3://tables/"+
				target+`); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); SELECT SUM(n) AS s FROM t;
				INSERT OVERWRITE t VALUES (4); SELECT SUM(n) AS s FROM t`)
			if got != "s\n3\ns\n4\n" {
				t.Errorf("%s: got %q", target, got)
			}
		}
		expectNoSegments(t)
	})

	for name, options := range folderOptions {
		t.Run("kills with "+name, func(t *testing.T) {
			newFolder(t).killPartitionedJob(under(name), options)
			expectNoSegments(t)
		})
	}

	t.Run("failing requests", func(t *testing.T) {
		t.Setenv("AWS_ENDPOINT_URL", unreliable(t, client.EndpointURL()))
		newFolder(t).killPartitionedJob(under("unreliable"), folderOptions["csv"])
		expectNoSegments(t)
	})
}

// unreliable returns the address of a proxy that fails some requests: before they take effect, or after.
func unreliable(t *testing.T, store *url.URL) string {
	var mu sync.Mutex
	random, forward := seeded(t), httputil.NewSingleHostReverseProxy(store)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		w.WriteHeader(http.StatusBadGateway)
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		fate := random.IntN(30)
		mu.Unlock()
		switch fate {
		case 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 1:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
