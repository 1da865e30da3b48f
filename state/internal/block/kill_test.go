package block

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"
)

var kills = flag.Int("kills", 8, "how many times the kill test kills its writer")

const (
	writerFolder    = "BLOCK_TEST_WRITER_FOLDER"
	writerBlockSize = 256 << 10
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerFolder); dir != "" {
		fmt.Fprintln(os.Stderr, writeUntilKilled(dir))
		os.Exit(1)
	}
	m.Run()
}

// writeUntilKilled commits two queues in step, prints each commit, and reopens the store often.
func writeUntilKilled(dir string) error {
	for fmt.Println(0); ; {
		s, err := tryOpen(dir)
		if err != nil {
			return err
		}
		if err := commitPairs(s, 1+rand.IntN(8)); err != nil {
			return err
		}
		if err := s.Close(); err != nil {
			return err
		}
	}
}

func commitPairs(s *Store, commits int) error {
	a, err := loadQueue(s, "a", writerBlockSize)
	if err != nil {
		return err
	}
	b, err := loadQueue(s, "b", 5000)
	for ; err == nil && commits > 0; commits-- {
		if err = a.advance(4, 6); err == nil {
			err = b.advance(4, 200)
		}
		if err == nil {
			err = s.Prepare([]Edit{a.edit(), b.edit()}).Finish()
		}
		if err == nil {
			fmt.Println(a.end())
		}
	}
	return err
}

func TestKillKeepsEveryCommitWhole(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	var acknowledged uint64
	for kill := range *kills {
		writer := exec.Command(os.Args[0])
		writer.Env, writer.Stderr = append(os.Environ(), writerFolder+"="+dir), os.Stderr
		output, err := writer.StdoutPipe()
		check(t, err)
		check(t, writer.Start())
		lines := bufio.NewScanner(output)
		lines.Scan()
		time.Sleep(time.Duration(random.IntN(150_000)) * time.Microsecond)
		check(t, writer.Process.Kill())
		for lines.Scan() {
			acknowledged, err = strconv.ParseUint(lines.Text(), 10, 64)
			check(t, err)
		}
		if err := writer.Wait(); writer.ProcessState.Exited() {
			t.Fatalf("kill %d: the writer ended by itself: %v", kill, err)
		}
		if kill%2 == 0 {
			continue // so that the next kill may fall in recovery
		}
		s := open(t, dir)
		a, b := mustLoad(t, s, "a", writerBlockSize), mustLoad(t, s, "b", 5000)
		if a.end() != b.end() || a.end() < acknowledged {
			t.Fatalf("kill %d: the queues end at %d and %d, after %d was acknowledged",
				kill, a.end(), b.end(), acknowledged)
		}
		check(t, s.Close())
	}
}
