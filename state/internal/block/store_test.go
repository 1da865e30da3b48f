package block

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/memory"
	"github.com/streamsql/streamsql/internal/wire"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tryOpen(dir string) (*Store, error) { return Open(dir, memory.NewAccount(64<<20), nil) }

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := tryOpen(dir)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

// content is what the block with a serial number holds. Sizes alternate between one that the
// manifest keeps and one that it does not.
func content(serial uint64, large int) []byte {
	size := []int{100, large}[serial%2]
	data := make([]byte, 0, size)
	for word := serial * 0x9e3779b97f4a7c15; len(data)+8 <= size; {
		data = binary.BigEndian.AppendUint64(data, word)
		if serial%4 != 3 { // every other large block repeats one word, and so is compressed
			word = word*0x5851f42d4c957f2d + 1
		}
	}
	return data
}

// queue keeps a window of numbered blocks. Its root is the size, the first serial number and the IDs.
type queue struct {
	owner *Owner
	size  int
	first uint64
	ids   []ID
}

// loadQueue reads and checks every block of a queue's last commit.
func loadQueue(s *Store, name string, size int) (*queue, error) {
	q := &queue{owner: s.Owner(name), size: size}
	root, found, err := q.owner.Root()
	if !found || err != nil {
		return q, err
	}
	in := wire.NewReader(root)
	for q.first = in.Uint(); in.More(); {
		id := in.Uint()
		data, err := q.owner.Read(nil, id)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(data, content(q.end(), size)) {
			panic("a block was read wrong without an error")
		}
		q.ids = append(q.ids, id)
	}
	return q, nil
}

func mustLoad(t testing.TB, s *Store, name string, size int) *queue {
	t.Helper()
	q, err := loadQueue(s, name, size)
	check(t, err)
	return q
}

func (q *queue) end() uint64 { return q.first + uint64(len(q.ids)) }

// advance adds blocks, and frees all but the last keep.
func (q *queue) advance(count, keep int) error {
	for range count {
		id, err := q.owner.Write(content(q.end(), q.size), q.end()%4 < 2)
		if err != nil {
			return err
		}
		q.ids = append(q.ids, id)
	}
	for ; len(q.ids) > keep; q.ids, q.first = q.ids[1:], q.first+1 {
		q.owner.Free(q.ids[0])
	}
	return nil
}

func (q *queue) edit() Edit {
	root := wire.AppendInt(nil, q.first)
	for _, id := range q.ids {
		root = wire.AppendInt(root, id)
	}
	return Edit{Owner: q.owner, Root: root}
}

func (q *queue) step(count, keep int) error {
	if err := q.advance(count, keep); err != nil {
		return err
	}
	return q.owner.store.Prepare([]Edit{q.edit()}).Finish()
}

func segmentFolders(t testing.TB, s *Store) int {
	s.background.Wait()
	folders, err := os.ReadDir(filepath.Join(s.dir, segmentsFolder))
	check(t, err)
	return len(folders)
}

func TestTemporaryStoreMakesItsFolderLateAndRemovesIt(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	folders := func() int {
		entries, err := os.ReadDir(parent)
		check(t, err)
		return len(entries)
	}
	s := open(t, "")
	check(t, mustLoad(t, s, "q", 8000).step(2, 2))
	before := folders()
	_, err := s.NewOwner().Write(content(1, 8000), false)
	check(t, err)
	during := folders()
	check(t, s.Close())
	if before != 0 || during != 1 || folders() != 0 {
		t.Errorf("folders: %d, %d, %d", before, during, folders())
	}
}

func TestExpiryReturnsDiskDespiteLongLivedBlocks(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	passing, lasting := mustLoad(t, s, "passing", 1<<20), mustLoad(t, s, "lasting", 8000)
	for range 20 { // each round writes half a segment
		check(t, passing.step(16, 16))
		check(t, lasting.step(2, 1000))
		if folders := segmentFolders(t, s); folders > 6 {
			t.Fatalf("%d segments", folders)
		}
	}
	check(t, s.Close())
	s = open(t, dir)
	passing, lasting = mustLoad(t, s, "passing", 1<<20), mustLoad(t, s, "lasting", 8000)
	if passing.end() != 320 || len(lasting.ids) != 40 {
		t.Fatalf("%d and %d blocks", passing.end(), len(lasting.ids))
	}
	check(t, s.Prepare([]Edit{{Owner: passing.owner}, {Owner: lasting.owner}}).Finish())
	if folders := segmentFolders(t, s); folders != 0 || s.Names("") != nil {
		t.Errorf("dropping everything left %d segments and %v", folders, s.Names(""))
	}
}

func TestManyShortRunsLeaveFewSegments(t *testing.T) {
	dir := t.TempDir()
	for run := range 12 {
		s := open(t, dir)
		q := mustLoad(t, s, "q", 8000)
		check(t, q.step(2, 1000))
		if folders := segmentFolders(t, s); len(q.ids) != 2*(run+1) || folders > maxSmallSegments+1 {
			t.Fatalf("run %d: %d blocks in %d segments", run, len(q.ids), folders)
		}
		check(t, s.Close())
	}
}

func TestLogRestartsAndTakesLargeCommits(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	name := strings.Repeat("a name that makes each commit larger than a transaction ", 4000)
	q := mustLoad(t, s, name, 200)
	for s.manifest.first == 0 {
		check(t, q.step(2, 10))
	}
	check(t, q.step(2, 10))
	check(t, s.Close())
	if got := mustLoad(t, open(t, dir), name, 200); got.end() != q.end() || len(got.ids) != 10 {
		t.Errorf("blocks %d to %d, want them to end at %d", got.first, got.end(), q.end())
	}
}

func TestOwnerMayChangeDuringItsCommit(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	q := mustLoad(t, s, "q", 8000)
	check(t, q.advance(8, 8))
	commit := s.Prepare([]Edit{q.edit()})
	check(t, q.advance(8, 2))
	check(t, commit.Finish())
	check(t, s.Close())
	if got := mustLoad(t, open(t, dir), "q", 8000); got.first != 0 || got.end() != 8 {
		t.Errorf("blocks %d to %d, want 0 to 8", got.first, got.end())
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	for want, prepare := range map[string]func(dir string) error{
		"in use by another process": func(dir string) error { open(t, dir); return nil },
		"is not empty": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o644)
		},
		"use a newer version": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, formatFile), []byte("streamsql storage format 99\n"), 0o644)
		},
		"FORMAT file is corrupt": func(dir string) error {
			return os.WriteFile(filepath.Join(dir, formatFile), []byte("x"), 0o644)
		},
	} {
		dir := t.TempDir()
		check(t, prepare(dir))
		before := filesIn(t, dir)
		_, err := tryOpen(dir)
		if err == nil || !strings.Contains(err.Error(), want) || len(filesIn(t, dir)) != len(before) {
			t.Errorf("got %v, want %q and no new file", err, want)
		}
	}
}

func filesIn(t testing.TB, dir string) (paths []string) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(path, dir))
		}
		return err
	}))
	return paths
}
