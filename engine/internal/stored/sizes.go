package stored

import (
	"encoding/json"
	"fmt"

	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
)

// ReplanLike plans statements again by the sizes that a stored plan was chosen by. Joins that have not been edited
// then keep their order, and so their state, however their inputs have grown.
func ReplanLike(data []byte, statements []*planner.Plan, s *settings.Settings) ([]*planner.Plan, error) {
	var stored envelope
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("its stored plan is unreadable: %w", err)
	}
	if len(stored.Sizes) == 0 {
		return statements, nil
	}
	return replan(statements, s, stored.Sizes)
}
