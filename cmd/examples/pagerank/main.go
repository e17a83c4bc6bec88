// Command pagerank ranks the pages of a graph, with the highest first: a driver that runs one job after another
// until the ranks settle. It reads a link from each line, as "from to". Lines that begin with # are comments.
//
//	mrnode run ./cmd/examples/pagerank -i links.txt --set damping=0.85 --set tolerance=1e-6
//
// If that command is killed and typed again, it goes on after the last round that finished.
package main

import (
	"context"
	"fmt"

	"mrnode/mr"
	"mrnode/mr/driver"
)

var (
	load   = driver.Define("load", loadGraph())
	step   = driver.Define("step", mr.WithParams(spreadRank))
	report = driver.Define("report", listRanks())
)

func main() { driver.Main(rank, load, step, report) }

func rank(ctx context.Context, d *driver.Driver) error {
	tolerance := d.Params.Float("tolerance", 1e-6, "the change in all ranks together at which they count as settled")
	rounds := d.Params.Int("rounds", 200, "how many rounds the ranks may take to settle")
	d.Params.Check(tolerance > 0, "tolerance must be above 0")

	graph, err := d.Run(ctx, load, d.Inputs())
	if err != nil {
		return err
	}
	pages := graph.Counter("graph", "pages")
	for range rounds {
		graph, err = d.Advance(ctx, step, graph, driver.Set("pages", pages), driver.Set("linked", graph.Counter("rank", "linked")))
		if err != nil {
			return err
		}
		if fromCount(graph.Counter("rank", "change")) < tolerance {
			_, err = d.Finish(ctx, report, graph)
			return err
		}
	}
	return fmt.Errorf("the ranks have not settled after %d rounds; raise --set rounds or --set tolerance", rounds)
}
