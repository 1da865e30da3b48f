package join

import (
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const (
	// Each level of partitioning takes so many of the low 32 bits of the hash.
	partitionBits      = 5
	partitionCount     = 1 << partitionBits
	maxPartitionLevels = 32 / partitionBits
	// The partitions' unfinished batches take one part in so many of the join's memory.
	partitionBufferShare = 4
)

// partitioning splits both sides of a hash join so that partners land in the same partition.
type partitioning struct {
	*boundedJoin
	level     int
	parts     [partitionCount]hashPartition
	buildRows int
	// bufferBytes is the size at which a partition's unfinished batch is handed on.
	bufferBytes int64
	hashes      []uint64
}

// hashPartition has its build rows in resident until it spills. From then on both sides' rows go to spools.
type hashPartition struct {
	resident  pile
	spools    [2]*state.Spool
	buildRows int
	buffer    *vector.Batch
	// chosen is the partition's rows of the batch being split.
	chosen []int32
}

func (h *hashPartition) spilled() bool { return h.spools[0] != nil }

func (j *boundedJoin) newPartitioning(level int) *partitioning {
	buffers := min(j.held.Allowance()/partitionBufferShare, partitionCount*vector.BatchBytes)
	j.held.Add(buffers)
	return &partitioning{boundedJoin: j, level: level, bufferBytes: buffers / partitionCount}
}

func (p *partitioning) spill(part *hashPartition) error {
	for side := range part.spools {
		part.spools[side] = p.env.Scope.NewSpool(state.SpoolOptions{OnDisk: true})
	}
	for _, batch := range part.resident.batches {
		if err := part.spools[p.buildSide].Append(batch); err != nil {
			return err
		}
	}
	p.held.Add(-part.resident.bytes)
	part.resident = pile{}
	return nil
}

// split sets every partition's chosen rows.
func (p *partitioning) split(side plan.Side, batch *vector.Batch) {
	for i := range p.parts {
		p.parts[i].chosen = p.parts[i].chosen[:0]
	}
	p.hashes = vector.Hash(p.hashes, batch.Pick(p.keyPlaces[side]), batch.Len)
	for row, hash := range p.hashes {
		part := &p.parts[hash>>(p.level*partitionBits)%partitionCount]
		part.chosen = append(part.chosen, int32(row))
	}
}

// buffer adds a partition's chosen rows to its unfinished batch.
func (p *partitioning) buffer(side plan.Side, part *hashPartition, batch *vector.Batch) error {
	if len(part.chosen) == 0 {
		return nil
	}
	if part.buffer == nil {
		part.buffer = batch.Empty(len(part.chosen))
	}
	part.buffer.AppendRows(batch, part.chosen)
	if part.buffer.Full() || part.buffer.Size() >= p.bufferBytes {
		return p.flush(side, part)
	}
	return nil
}

func (p *partitioning) flush(side plan.Side, part *hashPartition) error {
	batch := part.buffer
	part.buffer = nil
	switch {
	case batch == nil:
		return nil
	case part.spilled():
		return part.spools[side].Append(batch)
	default:
		p.held.Add(part.resident.add(batch))
		return nil
	}
}

func (p *partitioning) flushAll(side plan.Side) error {
	for i := range p.parts {
		if err := p.flush(side, &p.parts[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *partitioning) addBuild(batch *vector.Batch) error {
	p.split(p.buildSide, batch)
	p.buildRows += batch.Len
	for i := range p.parts {
		p.parts[i].buildRows += len(p.parts[i].chosen)
		if err := p.buffer(p.buildSide, &p.parts[i], batch); err != nil {
			return err
		}
	}
	return p.makeRoom()
}

// setAside spools the probe rows of spilled partitions, and emits the others.
func (p *partitioning) setAside(batch *vector.Batch, emit vector.Emit) error {
	p.split(p.probeSide, batch)
	var rest []int32
	for i := range p.parts {
		if part := &p.parts[i]; !part.spilled() {
			rest = append(rest, part.chosen...)
		} else if err := p.buffer(p.probeSide, part, batch); err != nil {
			return err
		}
	}
	if len(rest) == 0 {
		return nil
	}
	return emit(batch.Take(rest))
}

// join follows the last build row. It joins the resident partitions as the probe rows come, and
// then each of the spilled ones.
func (p *partitioning) join(probe rowSource) error {
	if err := p.flushAll(p.buildSide); err != nil {
		return err
	}
	var resident pile
	for i := range p.parts {
		resident.batches = append(resident.batches, p.parts[i].resident.batches...)
		p.parts[i].resident = pile{}
	}
	err := p.probeOnce(p.block(&resident), p.hashed, func(emit vector.Emit) error {
		return probe(func(batch *vector.Batch) error { return p.setAside(batch, emit) })
	})
	if err == nil {
		err = p.flushAll(p.probeSide)
	}
	p.held.Release()
	for i := 0; i < len(p.parts) && err == nil; i++ {
		if p.parts[i].spilled() {
			err = p.joinSpilled(&p.parts[i])
		}
	}
	return err
}

func (p *partitioning) joinSpilled(part *hashPartition) error {
	build, probe := part.spools[p.buildSide], part.spools[p.probeSide]
	defer build.Close()
	defer probe.Close()
	// A partition that took most of the rows is mostly one key, which no hash will split.
	if p.level+1 == maxPartitionLevels || part.buildRows > p.buildRows*3/4 {
		return p.blockLoop(build.Each, probe.Each, p.hashed)
	}
	return p.hybridHash(build.Each, probe.Each, p.level+1, func(block *vector.Batch) error {
		return p.probeOnce(block, p.hashed, probe.Each)
	})
}
