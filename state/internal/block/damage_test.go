package block

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/diag"
)

var flips = flag.Int("flips", 2, "how many bits of each file the damage test flips, at most")

// folders returns two folders that hold blocks 0 to 11 of the queue "q", written by two processes in
// turn. The second process closed one folder, and was killed while it had the other open.
func folders(t *testing.T) (closed, killed string) {
	closed, killed = t.TempDir(), t.TempDir()
	for run := range 2 {
		s := open(t, closed)
		q := mustLoad(t, s, "q", 5000)
		for range 3 {
			check(t, q.step(2, 100))
		}
		if run == 1 {
			copyFolder(t, closed, killed)
		}
		check(t, s.Close())
	}
	return closed, killed
}

// copyFolder cuts off the unused ends of the long sparse files, which would make the tests slow.
func copyFolder(t *testing.T, from, to string) {
	for _, name := range filesIn(t, from) {
		file, err := os.Open(from + name)
		check(t, err)
		data, err := io.ReadAll(io.LimitReader(file, 32<<10))
		check(t, errors.Join(err, file.Close(), os.MkdirAll(filepath.Dir(to+name), 0o755)))
		check(t, os.WriteFile(to+name, data, 0o644))
	}
}

func isCopy(name string) bool { return strings.HasPrefix(name[1:], copiesFolder) }

// contents returns the files of a folder that are not empty.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	for _, name := range filesIn(t, dir) {
		data, err := os.ReadFile(dir + name)
		check(t, err)
		if len(data) > 0 {
			files[name] = string(data)
		}
	}
	return files
}

// readDamaged damages a copy of one of the folders, and reads it. It requires an error or else every
// block. No segment may have changed, and if the folder is refused, no other file either.
func readDamaged(t *testing.T, original string, damage func(dir string) error) error {
	dir := t.TempDir()
	copyFolder(t, original, dir)
	check(t, damage(dir))
	before := contents(t, dir)
	s, err := tryOpen(dir)
	opened := err == nil
	if opened {
		var q *queue
		q, err = loadQueue(s, "q", 5000)
		check(t, s.Close())
		if err == nil && q.end() != 12 {
			t.Fatalf("%d blocks of 12, and no error", q.end())
		}
	}
	after := contents(t, dir)
	for name, data := range before {
		isKept := strings.Contains(name, segmentsFolder) || !opened && !isCopy(name)
		if isKept && after[name] != data {
			t.Errorf("%s went from %d bytes to %d, and the error is: %v", name, len(data), len(after[name]), err)
		}
	}
	return err
}

func TestDamageIsAnErrorOrHarmlessAndIsNotMadeWorse(t *testing.T) {
	closed, killed := folders(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, original := range []string{closed, killed} {
		for file, data := range contents(t, original) {
			used := len(strings.TrimRight(data, "\x00"))
			if used == 0 || file[1:] == formatFile || isCopy(file) {
				continue
			}
			damages := []func(dir string) error{
				func(dir string) error { return os.Remove(dir + file) },
				func(dir string) error { return os.Truncate(dir+file, int64(used/2)) },
			}
			for range min(used, *flips) {
				flipped := []byte(data)
				flipped[random.IntN(used)] ^= 1 << random.IntN(8)
				damages = append(damages, func(dir string) error { return os.WriteFile(dir+file, flipped, 0o644) })
			}
			for i, damage := range damages {
				if err := readDamaged(t, original, damage); err != nil && diag.StateOf(err) != diag.DataCorrupted {
					t.Errorf("damage %d to %s: %v", i, file, err)
				}
			}
		}
	}
}

func TestAFlippedBitCostsOnlyItsBlock(t *testing.T) {
	dir, _ := folders(t)
	log := filepath.Join(segmentDir(dir, 1), "000001.vlog")
	data, err := os.ReadFile(log)
	check(t, err)
	data[bytes.Index(data, content(1, 5000))] ^= 1
	check(t, os.WriteFile(log, data, 0o644))
	owner, lost := open(t, dir).Owner("q"), 0
	for id := range owner.blocks {
		if _, err := owner.Read(nil, id); err != nil {
			lost++
		}
	}
	if lost != 1 {
		t.Errorf("%d blocks are unreadable", lost)
	}
}

func TestMissingPartsAreDamage(t *testing.T) {
	original, _ := folders(t)
	for _, names := range [][]string{{segmentsFolder}, {manifestFolder}, {manifestFolder, witnessFile}} {
		err := readDamaged(t, original, func(dir string) error {
			for _, name := range names {
				check(t, os.RemoveAll(filepath.Join(dir, name)))
			}
			return nil
		})
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("without %s: %v", names, err)
		}
	}
}

func TestEmptyLogsLeftByAKillAreIgnored(t *testing.T) {
	original, _ := folders(t)
	check(t, readDamaged(t, original, func(dir string) (err error) {
		for _, store := range []string{filepath.Join(dir, manifestFolder), segmentDir(dir, 1)} {
			for _, name := range []string{"00077.mem", "000077.vlog", "000077.sst"} {
				err = errors.Join(err, os.WriteFile(filepath.Join(store, name), nil, 0o644))
			}
		}
		return err
	}))
}
