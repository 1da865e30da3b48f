package connector

import "context"

// Anchored is a Partition whose beginning depends on when it was listed, such as the latest offset of a
// topic. Checkpoints hold that beginning until a row has been read, so that a resumed job skips nothing.
type Anchored interface {
	// Beginning returns an offset for Open.
	Beginning() []byte
}

// Acknowledger is a Source that passes on how far it need never be read again.
type Acknowledger interface {
	// Acknowledge is called once a checkpoint is durable, with the offsets that it holds, by partition
	// name. Calls come one at a time and in order, on a goroutine of their own, but some checkpoints may
	// be left out. The call for a job that has finished comes after Close. No result depends on it, so
	// the source only warns if it fails.
	Acknowledge(ctx context.Context, offsets map[string][]byte)
}
