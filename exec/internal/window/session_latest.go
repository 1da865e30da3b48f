package window

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// maxInlineBytes is the most that a session's rows may take in its value, which is copied whenever one is added.
const maxInlineBytes = 256

// latestSession is the stored value of a partition's last open session.
//
// It has three times of eight bytes each: the start, the end, and when the session is next checked. Then comes a byte
// that is 1 if its rows are in the sorted map of rows. If not they follow, in order of arrival, each as its time after
// the start and its encoding.
type latestSession []byte

const (
	startAt, endAt, checkAt = 0, 8, 16
	rowsStoredAt            = 24
	inlineRowsAt            = 25
)

func appendLatest(dst []byte, start, end int64, rowsStored bool) latestSession {
	for _, t := range [...]int64{start, end, end} {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(t))
	}
	return wire.AppendBool(dst, rowsStored)
}

func (l latestSession) time(at int) int64       { return int64(binary.LittleEndian.Uint64(l[at:])) }
func (l latestSession) setTime(at int, t int64) { binary.LittleEndian.PutUint64(l[at:], uint64(t)) }
func (l latestSession) rowsStored() bool        { return l[rowsStoredAt] != 0 }

// withRow appends a row to the value.
func (l latestSession) withRow(t int64, row []byte) latestSession {
	return wire.AppendBytes(wire.AppendInt(l, t-l.time(startAt)), row)
}

type timedRow struct {
	time int64
	row  []byte
}

// appendRows appends the rows in the value, by time and then by arrival.
func (l latestSession) appendRows(rows []timedRow) []timedRow {
	var in wire.Reader
	for in.Reset(l[inlineRowsAt:]); in.More(); {
		rows = append(rows, timedRow{time: l.time(startAt) + in.Int(), row: in.Bytes()})
	}
	slices.SortStableFunc(rows, func(a, b timedRow) int { return cmp.Compare(a.time, b.time) })
	return rows
}

// addToLatest adds the row s.row to a session of the partition s.key, and stores that as its latest.
func (s *sessions) addToLatest(latest latestSession, t int64) {
	latest.setTime(endAt, max(latest.time(endAt), t+s.gap))
	if !latest.rowsStored() && len(latest)+len(s.row) > inlineRowsAt+maxInlineBytes {
		s.storeRows(latest)
		latest = wire.AppendBool(latest[:rowsStoredAt], true)
	}
	if latest.rowsStored() {
		s.storeRow(t, s.row)
	} else {
		latest = latest.withRow(t, s.row)
	}
	s.latest.Put(s.key, latest)
	s.value = latest
}

// storeRows copies the rows in a session's value to the sorted map.
func (s *sessions) storeRows(latest latestSession) {
	s.inline = latest.appendRows(s.inline[:0])
	for _, r := range s.inline {
		s.storeRow(r.time, r.row)
	}
}

// demote moves the latest session of the partition s.key to the sorted maps. Its check is left to find nothing.
func (s *sessions) demote(latest latestSession) {
	s.storeRows(latest)
	s.storeSession(latest.time(startAt), latest.time(endAt))
	s.latest.Delete(s.key)
}

// checkBefore makes due the latest sessions that end below a watermark.
func (s *sessions) checkBefore(watermark int64) error {
	// The checks are made in groups, whose sessions are fetched together.
	const spilledGroup = 32 << 10
	group := vector.BatchRows
	if s.latest.Spilled() {
		group = spilledGroup
	}
	err := s.checks.FireBelow(watermark, func(t int64, partition, _ []byte) error {
		s.checked.AppendBytes(partition)
		s.checkedAt = append(s.checkedAt, t)
		if len(s.checkedAt) < group && len(s.checked.Data) < vector.BatchBytes {
			return nil
		}
		return s.check(watermark)
	})
	return cmp.Or(err, s.check(watermark))
}

func (s *sessions) check(watermark int64) error {
	times := s.checkedAt
	s.checkedAt = times[:0]
	defer s.checked.Truncate(0)
	err := s.latest.Prefetch(len(times), func(dst []byte, i int) []byte { return append(dst, s.checked.Bytes(i)...) })
	for i := 0; i < len(times) && err == nil; i++ {
		partition := s.checked.Bytes(i)
		var latest latestSession
		latest, _, err = s.latest.Get(partition)
		if latest == nil || latest.time(checkAt) != times[i] {
			continue
		}
		if end := latest.time(endAt); end < watermark {
			s.due.Set(end, partition, latest)
			s.latest.Delete(partition)
		} else {
			s.value = append(s.value[:0], latest...)
			latestSession(s.value).setTime(checkAt, end)
			s.latest.Put(partition, s.value)
			s.checks.Set(end, partition, nil)
		}
	}
	return cmp.Or(err, s.trim())
}
