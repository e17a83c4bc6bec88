package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// Survey says what a job would read, or why it would be refused. It uploads nothing and creates nothing.
func (c *Client) Survey(ctx context.Context, spec wire.JobSpec) (survey wire.Survey, err error) {
	here, err := checkLocal(spec)
	if err != nil {
		return survey, err
	}
	spec.Key = cmp.Or(spec.Key, rand.Text())
	err = c.persist(ctx, c.limits.chunk, func(ctx context.Context, addr string) (err error) { // a listing may take minutes
		survey, err = rpc.Survey.Call(ctx, c.rpc, addr, spec)
		return err
	})
	if err != nil {
		return survey, err
	}
	for i, input := range spec.Inputs {
		if input.Scheme == wire.Client {
			survey.Findings = append(survey.Findings, wire.Finding{Input: i, Listing: here.listings[i]})
		}
	}
	slices.SortFunc(survey.Findings, func(a, b wire.Finding) int { return cmp.Or(cmp.Compare(a.Input, b.Input), cmp.Compare(a.Node, b.Node)) })
	return survey, nil
}
