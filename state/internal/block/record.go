package block

import "github.com/streamsql/streamsql/internal/wire"

// The manifest's log is a sequence of edits, each a tag and its fields.
const (
	tagOwner   = 1 // name, root: the owner that the next edits are about; root 0 drops all its blocks
	tagBlock   = 2 // ID, place, size: a block is new or has moved
	tagFree    = 3 // ID
	tagSegment = 4 // number, bytes written
)

// record is some edits of the manifest's log.
type record []byte

func (r *record) add(numbers ...uint64) {
	for _, n := range numbers {
		*r = wire.AppendInt(*r, n)
	}
}

func (r *record) owner(name string, root ID) {
	r.add(tagOwner)
	*r = wire.AppendBytes(*r, name)
	r.add(root)
}

func (r *record) block(id ID, e entry) { r.add(tagBlock, id, uint64(e.place), uint64(e.size)) }

func (r *record) free(id ID) { r.add(tagFree, id) }

func (r *record) segment(s *segment) { r.add(tagSegment, uint64(s.number), uint64(s.written)) }

// replay rebuilds the owners from the log, and returns how much was written to each segment.
func (s *Store) replay(log []byte) (written map[uint32]int64, err error) {
	written = map[uint32]int64{}
	var owner *Owner
	edits := wire.NewReader(log)
	for edits.More() {
		switch tag := edits.Uint(); {
		case tag == tagOwner:
			owner = s.Owner(string(edits.Bytes()))
			owner.root = edits.Uint()
			if owner.root == 0 {
				clear(owner.blocks)
			}
		case tag == tagBlock && owner != nil:
			id := edits.Uint()
			owner.blocks[id] = entry{place: uint32(edits.Uint()), size: uint32(edits.Uint()), committed: true}
			s.lastID = max(s.lastID, id)
		case tag == tagFree && owner != nil:
			delete(owner.blocks, edits.Uint())
		case tag == tagSegment:
			number := uint32(edits.Uint())
			written[number], s.lastSegment = edits.Int(), max(s.lastSegment, number)
		default:
			return nil, wire.ErrMalformed
		}
	}
	return written, edits.Err()
}

// listing describes all that is committed. The caller holds both of the store's locks.
func (s *Store) listing() (r record) {
	for name, owner := range s.named {
		if owner.root == 0 {
			continue
		}
		r.owner(name, owner.root)
		for id, e := range owner.blocks {
			if e.committed {
				r.block(id, e)
			}
		}
	}
	for _, segment := range s.segments {
		r.segment(segment)
	}
	return r
}
