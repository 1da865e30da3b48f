package join

// graceHash writes both sides to disk in partitions, and then joins them one pair at a time.
func (j *boundedJoin) graceHash(build, probe rowSource) error {
	parts := j.newPartitioning(0)
	for i := range parts.parts {
		if err := parts.spill(&parts.parts[i]); err != nil {
			return err
		}
	}
	if err := build(parts.addBuild); err != nil {
		return err
	}
	return parts.join(probe)
}
