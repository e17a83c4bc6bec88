package client

import (
	"bytes"
	"context"
	"io"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
)

// ReplayOrder gives what it takes to run a task again outside the cluster. An empty name stands for the one that failed the job.
func (c *Client) ReplayOrder(ctx context.Context, job wire.JobID, name string) (rpc.ReplayOrder, error) {
	request := rpc.ReplayRequest{Job: job}
	if name != "" {
		stage, task, err := ParseTask(name)
		if err != nil {
			return rpc.ReplayOrder{}, err
		}
		request.Stage, request.Task = stage, &task
	}
	return call(ctx, c, rpc.Replay, request)
}

// Chunks gives the cluster's chunk store.
func (c *Client) Chunks() blob.Store { return chunks{c} }

// Peers gives a client that reaches any node by its ID, through whichever one answers.
func (c *Client) Peers() *rpc.Client { return rpc.Carrier(c.relay).Client() }

func (c *Client) relay(ctx context.Context, node, path string, body []byte) (reply io.ReadCloser, err error) {
	err = c.persist(ctx, c.limits.call, func(watched context.Context, addr string) error {
		// The watch ends when the reply begins, which must outlast it.
		replying, cancel := context.WithCancel(ctx)
		defer context.AfterFunc(watched, cancel)()
		stream, err := c.rpc.Stream(replying, addr, rpc.RelayPath+node+path, body)
		if err != nil {
			cancel()
			return err
		}
		reply = cancellingReader{stream, cancel}
		return nil
	})
	return reply, err
}

type cancellingReader struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (r cancellingReader) Close() error {
	defer r.cancel()
	return r.ReadCloser.Close()
}

// Substitute puts files on this machine in the place of a job's resources of the same names, or beside them. It uploads nothing.
func Substitute(payload *wire.Payload, files []File) error {
	resources, err := listResources(files)
	if err != nil {
		return err
	}
	for _, r := range resources {
		var content bytes.Buffer
		if err := r.write(&content); err != nil {
			return err
		}
		r.Data = wire.Blob{Size: int64(content.Len()), Inline: content.Bytes()}
		i := slices.IndexFunc(payload.Resources, func(old wire.Resource) bool { return old.Name == r.Name })
		if i < 0 {
			payload.Resources = append(payload.Resources, r.Resource)
			continue
		}
		old := &payload.Resources[i]
		r.Executable, r.Archive = r.Executable || old.Executable, r.Archive || old.Archive
		*old = r.Resource
	}
	return nil
}
