package join

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/record"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/rowlog"
)

// multiMember is one input of a multi-way join, and its log.
type multiMember struct {
	*plan.Member
	join  *multiJoin
	place int
	input flow.Operator
	// shape starts with the columns of the first index, if that is unique.
	shape   *streamShape
	log     *rowlog.Log
	indexes [][]*expr.Program
	expiry  *expr.Program
	// refusesDuplicates is as in symmetricSide.
	refusesDuplicates bool
	probes, padding   []*probeStep

	// These are the round's rows: first as batches, and then, once in the log, as columns.
	batches   []*vector.Batch
	positions []vector.Position
	kinds     []vector.Kind
	refs      []rowlog.Ref
	turns     []uint32
	// packings must be done before a record of the round is read.
	packings []rowlog.Packing
	// ignored marks the retractions of rows whose time to live has run out.
	ignored []bool
	// applied counts the rows that the log reflects, and taken those that have been given to a task.
	applied, taken int
	// duplicate is the first row that repeats a unique key, or -1.
	duplicate int
	// retracted are the rows that the piece has killed, and pieceFloor is the floor at its start.
	retracted  []rowlog.Row
	pieceFloor int64

	// Scratch space.
	hasher   keyHasher
	hashes   [][]rowlog.Hash
	expiries []int64
}

func newMultiMember(j *multiJoin, place int, input flow.Operator) (*multiMember, error) {
	m := &multiMember{Member: &j.node.Members[place], join: j, place: place, input: input, duplicate: -1}
	columns, updating := m.Input.Columns(), m.Input.Props().Updating
	m.shape, m.refusesDuplicates = newMemberShape(m.Member), m.Store.Unique && !updating
	m.hashes = make([][]rowlog.Hash, len(m.Indexes))
	for _, index := range m.Indexes {
		programs, err := compileAll(j.env, index, columns)
		if err != nil {
			return nil, err
		}
		m.indexes = append(m.indexes, programs)
	}
	var err error
	if m.Store.Expiry != nil {
		m.expiry, err = expr.Compile(m.Store.Expiry, columns, j.env.Functions)
		if err != nil {
			return nil, err
		}
	}
	m.log, err = openLog(j.env, "input-"+strconv.Itoa(place), cmp.Or(m.Store.TTL, m.Store.Span), rowlog.Options{
		Layout: m.shape.layout, Timed: m.expiry != nil || m.Store.TTL > 0,
		IndexRecords: updating && !m.Store.Unique, MoreKeys: len(m.Indexes) - 1,
	})
	return m, err
}

// newMemberShape keeps all of the input's columns, which pruning has left only if the join reads them.
func newMemberShape(member *plan.Member) *streamShape {
	var columns []*expr.Column
	if member.Store.Unique {
		columns = expr.Columns(member.Indexes[0]...)
	}
	input := member.Input.Columns()
	columns = expr.Columns(expr.FromColumns(slices.Concat(columns, input))...)
	layout := record.NewLayout(plan.Types(columns))
	return &streamShape{columns: columns, places: plan.Indexes(input, columns), layout: layout, null: layout.Null()}
}

func compileAll(env *flow.Env, list []expr.Expr, columns []*expr.Column) (programs []*expr.Program, err error) {
	programs = make([]*expr.Program, len(list))
	for i, e := range list {
		programs[i], err = expr.Compile(e, columns, env.Functions)
		if err != nil {
			return nil, err
		}
	}
	return programs, nil
}

// floor returns the least expiry of a row that is still there, at a watermark.
func (m *multiMember) floor(watermark int64) int64 {
	switch {
	case m.expiry != nil:
		return watermark
	case m.Store.TTL > 0:
		return m.join.step.Now.UnixMicro()
	default:
		return flow.BeforeTime
	}
}

// admit appends the round's batches to the log. A retraction is there too, dead, until the round ends.
func (m *multiMember) admit() error {
	clock := m.join.clock
	for i, batch := range m.batches {
		m.batches[i] = nil
		for key, programs := range m.indexes {
			hashes, err := m.hasher.hash(m.hashes[key][:0], programs, nil, batch)
			if err != nil {
				return err
			}
			m.hashes[key] = hashes
		}
		if err := m.findExpiries(batch, &clock); err != nil {
			return err
		}
		first := len(m.refs)
		stored := batch.WithColumns(batch.Pick(m.shape.places))
		m.refs, m.packings = m.log.AppendKeyed(m.refs, m.packings, stored, m.hashes, m.expiries)
		m.positions = append(m.positions, batch.Positions...)
		m.kinds = append(m.kinds, make([]vector.Kind, batch.Len)...)
		for row, kind := range batch.Kinds {
			m.kinds[first+row] = kind
			if kind.Retracts() {
				m.log.Row(m.refs[first+row]).Kill()
			}
		}
	}
	m.ignored = append(m.ignored, make([]bool, len(m.refs))...)
	return nil
}

// findExpiries lets no row expire before it has arrived, so that an anchor's row is always due later.
func (m *multiMember) findExpiries(batch *vector.Batch, clock *flow.Follower) error {
	m.expiries = m.expiries[:0]
	switch {
	case m.expiry != nil:
		expiries, err := m.expiry.Eval(batch)
		if err != nil {
			return err
		}
		for i, expiry := range expiries.Ints[:batch.Len] {
			if now := clock.Before(batch.Positions[i]); expiry < now || expiries.IsNull(i) {
				expiry = now
			}
			m.expiries = append(m.expiries, min(expiry, lastInstant))
		}
	case m.Store.TTL > 0:
		for range batch.Len {
			m.expiries = append(m.expiries, m.join.step.Now.UnixMicro()+m.Store.TTL.Microseconds())
		}
	}
	return nil
}

// apply makes the log reflect the round's rows up to end: it links the new ones, and kills those that are retracted.
func (m *multiMember) apply(end int) error {
	from, clock := m.applied, m.join.clock
	m.applied, m.pieceFloor = end, m.floor(clock.Now)
	m.log.LinkKeyed(m.refs[from:end])
	if !m.refusesDuplicates && !m.Input.Props().Updating {
		return nil
	}
	if err := m.recall(from, end); err != nil {
		return err
	}
	keyColumns := len(expr.Columns(m.Indexes[0]...))
	for i := from; i < end; i++ {
		switch row := m.log.Row(m.refs[i]); {
		case m.kinds[i].Retracts():
			killed, found := m.log.Retract(row, m.turns[i], m.pieceFloor)
			if found {
				m.retracted = append(m.retracted, killed)
			}
			m.ignored[i] = !found
		case m.refusesDuplicates && m.log.Repeats(row, keyColumns, m.floor(clock.Before(m.positions[i]))):
			m.duplicate = i
			return nil
		}
	}
	return nil
}

// recall brings to memory the cold rows that some rows retract or repeat. There is about one for each at most,
// so they need no more room than the round does.
func (m *multiMember) recall(from, end int) error {
	if !m.log.Spilled() {
		return nil
	}
	for i := from; i < end; i++ {
		switch row := m.log.Row(m.refs[i]); {
		case m.kinds[i].Retracts():
			m.log.WantTwin(row)
		case m.refusesDuplicates:
			m.log.WantKey(row.Key())
		}
	}
	var room atomic.Int64
	room.Store(math.MaxInt64)
	return m.log.Recall(m.pieceFloor, &room)
}

func (m *multiMember) duplicateError() error {
	return duplicateKeyError(m.join.env, m.join.node.Pos, "input "+plan.Label(m.Input), m.shape,
		len(expr.Columns(m.Indexes[0]...)), m.log.Row(m.refs[m.duplicate]))
}

func (m *multiMember) endPiece() error {
	for _, row := range m.retracted {
		row.Bury()
	}
	clear(m.retracted)
	m.retracted = m.retracted[:0]
	return m.log.Release()
}

func (m *multiMember) endRound(watermark int64) error {
	m.batches, m.positions, m.kinds = m.batches[:0], m.positions[:0], m.kinds[:0]
	m.refs, m.turns, m.ignored = m.refs[:0], m.turns[:0], m.ignored[:0]
	m.applied, m.taken = 0, 0
	return m.log.EndRound(m.floor(watermark))
}

// keyHasher hashes the keys of rows that are stored and of those that are sought, in the same way.
type keyHasher struct {
	values []*vector.Vector
	wide   []uint64
}

// hash appends the hash of each row's key. A row with NULL in a sought key that NULL does not match gets NoKey.
// For rows that are stored, sought is nil.
func (h *keyHasher) hash(
	dst []rowlog.Hash, key []*expr.Program, sought []plan.ProbeKey, batch *vector.Batch,
) ([]rowlog.Hash, error) {
	h.values = h.values[:0]
	defer func() { clear(h.values) }()
	for _, program := range key {
		values, err := program.Eval(batch)
		if err != nil {
			return nil, err
		}
		h.values = append(h.values, values)
	}
	h.wide = vector.Hash(h.wide, h.values, batch.Len)
	first := len(dst)
	for _, hash := range h.wide {
		dst = append(dst, rowlog.HashOf(hash))
	}
	for k, values := range h.values {
		for i, isNull := range values.Nulls {
			switch hash := &dst[first+i]; {
			case !isNull || *hash == rowlog.NoKey:
			case sought != nil && !sought[k].NullsMatch:
				*hash = rowlog.NoKey
			default: // A NULL hashes as zero does, and searches for zero should not have to pass it.
				*hash = max(^*hash, 1)
			}
		}
	}
	return dst, nil
}
