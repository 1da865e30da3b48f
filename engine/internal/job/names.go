package job

// NameByTurn returns the name that Run would give a job, and counts its turn as taken.
func NameByTurn(request Request) string {
	stem, named := stemOf(request)
	taken, number := request.Turns.take(stem, request, named)
	taken.finished.Store(true)
	return numbered(stem, named, number)
}

// NameAmong names the job of a session that is no script, and so has no turns that repeat. It gives the name
// that the user gave, or else the first that is available.
func NameAmong(request Request, available func(name string) bool) string {
	stem, named := stemOf(request)
	number := 1
	for !named && !available(numbered(stem, named, number)) {
		number++
	}
	return numbered(stem, named, number)
}
