package client_test

import (
	"context"
	"fmt"
	"log"

	"mrnode/mr/client"
)

func ExampleClient_Run() {
	c, err := client.Connect(client.Target{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	job, err := c.Run(context.Background(), client.Request{
		Program:  "./wordcount",
		Inputs:   []string{"each:/var/log/app/*.log"},
		Output:   "counts",
		Set:      []string{"priority=high"},
		Progress: func(job client.Status) { log.Printf("maps %.0f%%", 100*job.Maps.Fraction) },
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(job.Counter("mrnode", "map-input-records"), "lines")
}
