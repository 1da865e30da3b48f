package join

import (
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// hybridHash joins in memory if the build side fits. Once it does not, it partitions, keeps the
// partitions that fit, and leaves the others for later. level counts the partitionings above it, and
// inMemory joins a block that is the whole build side.
func (j *boundedJoin) hybridHash(build, probe rowSource, level int, inMemory func(block *vector.Batch) error) error {
	defer j.held.Release()
	var whole pile
	var parts *partitioning // nil while everything fits
	err := build(func(batch *vector.Batch) error {
		if parts != nil {
			return parts.addBuild(batch)
		}
		j.held.Add(whole.add(batch))
		if !j.overBudget() {
			return nil
		}
		if j.node.Algorithm == plan.HashJoin {
			j.env.Actuals.Note = "went hybrid: the build side outgrew memory"
		}
		parts = j.newPartitioning(level)
		return parts.takeOver(&whole)
	})
	switch {
	case err != nil:
		return err
	case parts == nil:
		return inMemory(j.block(&whole))
	default:
		return parts.join(probe)
	}
}

// takeOver partitions the rows of a pile, letting go of each batch as it is copied.
func (p *partitioning) takeOver(whole *pile) error {
	for i, batch := range whole.batches {
		whole.batches[i] = nil
		p.held.Add(-new(pile).add(batch))
		if err := p.addBuild(batch); err != nil {
			return err
		}
	}
	return nil
}

// makeRoom spills the largest partitions until the rest fit.
func (p *partitioning) makeRoom() error {
	for p.overBudget() {
		largest := &p.parts[0]
		for i := range p.parts {
			if p.parts[i].resident.bytes > largest.resident.bytes {
				largest = &p.parts[i]
			}
		}
		if largest.resident.bytes == 0 {
			return nil
		}
		if err := p.spill(largest); err != nil {
			return err
		}
	}
	return nil
}
