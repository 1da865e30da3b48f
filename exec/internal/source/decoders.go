package source

// decoders rations the cores among the pieces to be decoded. One core is kept for the goroutine that
// runs the operators, which lends it only when it has nothing to do. Were decoding to take them all,
// it would be over before the operators reach their serial part, and cores would idle through that.
type decoders struct {
	busy chan struct{}
	// A loan is a channel, which the borrower closes when it is done.
	loans chan chan struct{}
}

func newDecoders(workers int) decoders {
	return decoders{busy: make(chan struct{}, max(workers-1, 1)), loans: make(chan chan struct{})}
}

// acquire waits for a core.
func (d decoders) acquire() (release func()) {
	select {
	case d.busy <- struct{}{}:
		return func() { <-d.busy }
	case loan := <-d.loans:
		return func() { close(loan) }
	}
}

// lendUntil lends the caller's core, for one piece at a time, until done is closed.
func (d decoders) lendUntil(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		default:
		}
		loan := make(chan struct{})
		select {
		case <-done:
		case d.loans <- loan:
			<-loan
		}
	}
}
