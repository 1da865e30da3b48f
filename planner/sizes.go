package planner

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/schema"
)

// Sizes are the statistics that a plan was chosen by. The key is a digest of each table's name, because the name
// of a file in FROM may hold a password.
type Sizes map[string]connector.Statistics

// sizer returns the function that sizes tables for a plan, and notes there what it has said.
func (p *Planner) sizer(planned *Plan) func(*schema.Table) connector.Statistics {
	planned.Sizes = Sizes{}
	return func(table *schema.Table) connector.Statistics {
		key := fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.ToLower(table.Name))))
		statistics, known := p.known[key]
		if !known && p.Statistics != nil {
			statistics = p.Statistics(table)
		}
		planned.Sizes[key] = statistics
		return statistics
	}
}
