package client_test

import (
	"context"
	"fmt"
	"log"

	"mrnode/mr/client"
)

func tenSteps(ctx context.Context, c *client.Client, version string) error {
	series, err := c.Series(ctx, "ranks", version) // kept as the datasets mr:ranks/...
	if err != nil {
		return err
	}
	defer series.Close()
	if series.Stale() { // another version's rounds count until they are cleared
		if err := series.Clear(ctx); err != nil {
			return err
		}
	}
	input := "links"
	for i := range 10 {
		round := fmt.Sprint("step-", i)
		if _, err := series.Run(ctx, round, client.Request{Program: "./step", Inputs: []string{input}}); err != nil {
			return err
		}
		input = series.Output(round).String()
	}
	return nil
}

func ExampleSeries() {
	c, err := client.Connect(client.Target{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	if err := tenSteps(context.Background(), c, "v1"); err != nil {
		log.Print(err)
	}
}
