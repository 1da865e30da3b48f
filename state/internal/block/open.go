package block

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/streamsql/streamsql/internal/fault"
	"github.com/streamsql/streamsql/internal/memory"
)

// Open opens or creates the store in dir. With an empty dir the store is temporary: commits are
// not durable, and nothing touches the disk until the cache is full. faults is nil outside tests.
//
// Nothing that the folder holds is changed or removed until the manifest has been found whole.
func Open(dir string, account *memory.Account, faults *fault.Injector) (s *Store, err error) {
	s = &Store{
		dir: dir, named: map[string]*Owner{}, anonymous: map[*Owner]struct{}{}, segments: map[uint32]*segment{},
		cache: newCache(account), faults: faults,
	}
	if dir == "" {
		return s, nil
	}
	s.durable.durable = true
	s.lock, err = claimFolder(dir)
	if err != nil {
		return nil, err
	}
	s.manifest = &manifest{dir: filepath.Join(dir, manifestFolder), faults: faults}
	if err := errors.Join(s.load(), removeCopies(dir)); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	if err := s.manifest.open(); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	if err := s.removeUnusedSegments(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func removeCopies(dir string) error { return os.RemoveAll(filepath.Join(dir, copiesFolder)) }

// load rebuilds the owners and the segments from the manifest, which it only reads.
func (s *Store) load() error {
	stored, err := s.manifest.read()
	if err != nil {
		return err
	}
	written, err := s.replay(stored.log)
	if err != nil {
		return s.manifest.damaged("has a malformed log")
	}
	for _, owner := range s.named {
		for id, e := range owner.blocks {
			owner.committedBytes += int64(e.size)
			if e.place == inManifest {
				if !stored.blocks[id] {
					return s.manifest.damaged(fmt.Sprintf("has lost block %d", id))
				}
				delete(stored.blocks, id)
				continue
			}
			if s.segments[e.place] == nil {
				s.segments[e.place] = s.newSegment(e.place)
				s.segments[e.place].written = written[e.place]
			}
			s.segments[e.place].hold(e)
			s.lastSegment = max(s.lastSegment, e.place)
		}
	}
	s.unusedKeys = stored.unusedParts
	for id := range stored.blocks {
		s.unusedKeys = append(s.unusedKeys, numberedKey(blockPrefix, id))
	}
	return nil
}

// removeUnusedSegments removes the segments that a kill left behind, in which no block is committed.
func (s *Store) removeUnusedSegments() error {
	folders, err := os.ReadDir(filepath.Join(s.dir, segmentsFolder))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for _, folder := range folders {
		number, err := strconv.ParseUint(folder.Name(), 10, 32)
		if err != nil || s.segments[uint32(number)] != nil {
			continue
		}
		if err := os.RemoveAll(segmentDir(s.dir, uint32(number))); err != nil {
			return err
		}
	}
	return nil
}
