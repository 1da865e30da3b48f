//go:build !linux

package filesystem

// isOpenForWriting cannot tell on this system.
func isOpenForWriting(string) bool { return false }
