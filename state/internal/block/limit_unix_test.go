//go:build unix

package block

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestFileSizeLimitIsReportedAsOne(t *testing.T) {
	// The limit is the whole process's, and go test's own log would run into it.
	const inChild = "BLOCK_TEST_MAY_SET_LIMITS"
	if os.Getenv(inChild) == "" {
		child := exec.Command(os.Args[0], "-test.run", t.Name())
		child.Env = append(os.Environ(), inChild+"=1")
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	dir, _ := folders(t)
	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	// The first limit is too low for the manifest, and the second for a new segment.
	for _, limit := range []syscall.Rlimit{{Cur: 512 << 10, Max: usual.Max}, {Cur: 8 << 20, Max: usual.Max}} {
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		s, err := tryOpen(dir)
		if err == nil {
			_, err = s.Owner("q").Write(content(1, 8000), false)
			err = errors.Join(err, s.Close())
		}
		check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
		if !errors.Is(err, syscall.EFBIG) || !strings.Contains(err.Error(), "file size limit") {
			t.Errorf("with a limit of %d: %v", limit.Cur, err)
		}
	}
	if q := mustLoad(t, open(t, dir), "q", 5000); q.end() != 12 {
		t.Errorf("%d blocks of 12 are left", q.end())
	}
}
