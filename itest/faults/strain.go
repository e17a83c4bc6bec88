//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"mrnode/itest/lab"
)

// saturate keeps every slot busy with real work, and spins on each core to fill the gaps between jobs.
func saturate(r *rig) ([]row, error) {
	input, err := r.NewInput(4*slots(), 100_000)
	if err != nil {
		return nil, err
	}
	job := r.Trial(input, slots())
	began := time.Now()
	ctx, cancel := context.WithTimeout(r.ctx, r.saturate)
	defer cancel()
	for range runtime.NumCPU() {
		go func() {
			for ctx.Err() == nil {
				runtime.Gosched()
			}
		}()
	}
	jobs := 0
	for ; ctx.Err() == nil; jobs++ {
		if _, err := r.run(job); err != nil {
			return nil, err
		}
	}
	elections, deaths := r.alarms(began)
	return []row{{
		fmt.Sprintf("elections and false deaths while every core is saturated for %v", r.saturate), "0",
		fmt.Sprintf("%d and %d, over %d word counts of %d MB", elections, deaths, jobs, len(input.Text)/1e6), elections+deaths == 0,
	}}, nil
}

var slowNetwork = lab.Shape{Network: true, Delay: 150 * time.Millisecond}

const lossPercent = 2

// crossSlowNetwork runs two clusters side by side, since both do little but wait: one as it comes, and one with the setting.
func crossSlowNetwork(r *rig) ([]row, error) {
	shape := slowNetwork
	shape.Patience = r.slowNetworkSetting
	patient, err := newRig(r.ctx, r.lab, r.options, shape)
	if err != nil {
		return nil, err
	}
	defer patient.Close()
	rows := make([]row, 2)
	var both errgroup.Group
	for i, each := range []*rig{r, patient} {
		both.Go(func() (err error) {
			rows[i], err = each.runOverLossyLinks()
			return err
		})
	}
	if err := both.Wait(); err != nil {
		return nil, err
	}
	if !rows[1].met {
		log.Print(patient.KeepLogs("patient"))
	}
	return rows, nil
}

func (r *rig) runOverLossyLinks() (row, error) {
	roundTrip, err := r.roundTrip()
	for _, h := range r.Hosts {
		_, filterErr := h.Filter(lab.Lose(lossPercent), r.Others(h)...)
		err = errors.Join(err, filterErr)
	}
	if err != nil {
		return row{}, err
	}
	began := time.Now()
	var times []time.Duration
	reruns := 0
	for range r.runs {
		submitted := time.Now()
		id, err := r.submit(2*slots(), slots(), "sleep=300ms")
		if err == nil {
			err = r.finish(id)
		}
		if err != nil {
			return row{}, err
		}
		times, reruns = append(times, time.Since(submitted)), reruns+len(r.reruns(id))
	}
	elections, _ := r.alarms(began)
	result := row{
		what: fmt.Sprintf("a %d ms round trip and %d%% loss each way between nodes", roundTrip.Milliseconds(), lossPercent), must: "the job finishes",
		measured: fmt.Sprintf("in %s; %d elections and %d reruns in all %d runs", seconds(median(times)), elections, reruns, r.runs), met: true,
	}
	if r.Patience > 0 {
		result.what, result.must, result.met = fmt.Sprintf("the same with `--patience %v`", r.Patience), "no election and no rerun", elections+reruns == 0
	}
	return result, nil
}

// roundTrip measures the delay between two nodes, as the sum of the times that it takes to connect to each.
func (r *rig) roundTrip() (time.Duration, error) {
	began := time.Now()
	for _, h := range r.Hosts[:2] {
		conn, err := net.DialTimeout("tcp", h.Addr, time.Minute)
		if err != nil {
			return 0, err
		}
		conn.Close()
	}
	return time.Since(began), nil
}
