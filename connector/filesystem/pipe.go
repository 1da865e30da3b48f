package filesystem

import (
	"os"
	"sync"
)

// pipe is a named pipe. Opening one waits for its writer, so that is left to the first read.
type pipe struct {
	path   string
	mu     sync.Mutex
	file   *os.File
	closed bool
}

func (p *pipe) Read(data []byte) (int, error) {
	if p.file == nil {
		opened, err := os.Open(p.path)
		if err != nil {
			return 0, err
		}
		p.mu.Lock()
		p.file = opened
		if p.closed {
			_ = opened.Close() // the read below reports it
		}
		p.mu.Unlock()
	}
	return p.file.Read(data)
}

func (p *pipe) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	if p.file != nil {
		return p.file.Close()
	}
	return nil
}
