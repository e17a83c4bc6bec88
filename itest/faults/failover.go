//go:build linux

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// slots is what the cluster has by default.
func slots() int { return clusterSize * runtime.GOMAXPROCS(0) }

// midTask waits so that a fault falls anywhere in the cycle of heartbeats, and within tasks that have just begun.
func midTask(task time.Duration) { time.Sleep(task/10 + rand.N(task/2)) }

// killLeader kills the leader among the maps and among the reduces in turn, and lets each job finish.
func killLeader(r *rig) ([]row, error) {
	const task = 400 * time.Millisecond
	var times []time.Duration
	repeated := 0
	for run := range r.runs {
		leader := r.Leader()
		victim, err := r.nodeID(leader)
		if err != nil {
			return nil, err
		}
		phase := []string{"map", "reduce"}[run%2]
		id, err := r.submit(3*slots(), 3*slots(), fmt.Sprintf("sleep=%v task=%s-*", task, phase))
		if err == nil {
			err = r.await(id, func(s wire.JobStatus) bool { return []wire.PhaseStatus{s.Maps, s.Reduces}[run%2].Done >= slots() })
		}
		if err != nil {
			return nil, err
		}
		midTask(task)
		struck := time.Now()
		leader.Kill()
		dead := time.Now()
		if err := r.finish(id); err != nil {
			return nil, err
		}
		pause, err := r.firstAssigned(id, dead)
		if err = errors.Join(err, r.revive(leader)); err != nil {
			return nil, err
		}
		times = append(times, pause+dead.Sub(struck))
		for _, pair := range r.reruns(id) {
			if first := pair[0]; first.Time.Before(dead) && first.Fields["node"] != victim && pair[1].Time.After(dead) && r.ran(id, first) {
				repeated++
			}
		}
	}
	return []row{
		timeRow("leader killed, until the next task is assigned", 2*time.Second, times),
		{"finished or running attempts on other nodes that this repeats", "0", fmt.Sprintf("%d in all %d runs", repeated, r.runs), repeated == 0},
	}, nil
}

// ran reports whether an assignment reached its node, and has ended there.
func (r *rig) ran(job wire.JobID, assigned lab.Event) bool {
	return slices.ContainsFunc(r.events(lab.Ended, job), func(e lab.Event) bool { return e.Fields["attempt"] == assigned.Fields["attempt"] })
}

func loseWorker(r *rig) (rows []row, _ error) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		var times []time.Duration
		for range r.runs {
			took, err := r.moveTasks(signal)
			if err != nil {
				return rows, err
			}
			times = append(times, took)
		}
		how := map[syscall.Signal]string{syscall.SIGKILL: "killed", syscall.SIGSTOP: "frozen"}[signal]
		rows = append(rows, timeRow("worker "+how+", until all its tasks run elsewhere", 5*time.Second, times))
	}
	return rows, nil
}

// moveTasks stops a worker in a job so long that no slot is left for a backup.
func (r *rig) moveTasks(signal syscall.Signal) (took time.Duration, _ error) {
	const task = 500 * time.Millisecond
	worker := r.Others(r.Leader())[rand.IntN(clusterSize-1)]
	victim, err := r.nodeID(worker)
	if err != nil {
		return 0, err
	}
	id, err := r.submit(40*slots(), 1, fmt.Sprintf("sleep=%v task=map-*", task))
	if err == nil {
		err = r.await(id, func(s wire.JobStatus) bool { return s.Maps.Running == slots() })
	}
	if err != nil {
		return 0, err
	}
	midTask(task)
	struck := time.Now()
	if err := worker.Signal(signal); err != nil {
		return 0, err
	}
	err = fleet.Until(r.ctx, func() error {
		took = 0
		reruns := r.reruns(id)
		for _, e := range r.events(lab.Assigned, id) {
			if e.Fields["node"] != victim || r.ran(id, e) {
				continue
			}
			i := slices.IndexFunc(reruns, func(pair [2]lab.Event) bool { return pair[0].Fields["attempt"] == e.Fields["attempt"] })
			if i < 0 {
				return fmt.Errorf("%s has not moved", e.Fields["task"])
			}
			took = max(took, reruns[i][1].Time.Sub(struck))
		}
		if took == 0 {
			return errors.New("the worker was running nothing")
		}
		return nil
	})
	if err == nil {
		_, err = r.Client.Discard(r.ctx, id)
	}
	return took, errors.Join(err, r.revive(worker))
}

// restartAll kills every node once half of the reduces are done.
func restartAll(r *rig) ([]row, error) {
	const task = 500 * time.Millisecond
	var times []time.Duration
	repeated := 0
	for range r.runs {
		id, err := r.submit(2*slots(), 2*slots(), fmt.Sprintf("sleep=%v task=reduce-*", task))
		if err == nil {
			err = r.await(id, func(s wire.JobStatus) bool { return s.Reduces.Done >= slots() })
		}
		if err != nil {
			return nil, err
		}
		struck := time.Now()
		lab.Kill(r.Hosts...)
		dead := time.Now()
		finished := map[string]bool{}
		for _, e := range r.events(lab.Ended, id) {
			finished[e.Fields["task"]] = strings.HasPrefix(e.Fields["task"], "reduce") && e.Fields["ending"] == fmt.Sprint(wire.Succeeded)
		}
		if err := errors.Join(lab.Boot(r.Hosts...), r.finish(id), r.Fleet.Settle(r.ctx)); err != nil {
			return nil, err
		}
		pause, err := r.firstAssigned(id, dead)
		if err != nil {
			return nil, err
		}
		times = append(times, pause+dead.Sub(struck))
		for _, pair := range r.reruns(id) {
			if finished[pair[1].Fields["task"]] {
				repeated++
			}
		}
	}
	return []row{
		timeRow("every node killed and restarted, until the job moves again", 5*time.Second, times),
		{"finished reduces that this repeats", "0", fmt.Sprintf("%d in all %d runs", repeated, r.runs), repeated == 0},
	}, nil
}

var (
	theSlowNode = "n" + strconv.Itoa(clusterSize)
	fast        = wire.Label{Key: "speed", Value: "full"}
)

func labelAllButTheSlowNode(h *lab.Host) {
	if h.Name != theSlowNode {
		h.Flags = []string{"--label", fast.String()}
	}
}

// slowNode has tasks sleep over each record, so that the nodes do not compete for this machine's cores.
func slowNode(r *rig) ([]row, error) {
	const linesPerMap = 40
	input, err := r.NewInput(4*slots(), linesPerMap)
	if err != nil {
		return nil, err
	}
	// With -ids there are as many keys as lines, so a reduce has twice the records of a map.
	job := r.Trial(input, 2*slots(), "-ids", "sleep=10ms each", "sleep=90ms each node="+theSlowNode)
	var times [2][]time.Duration
	for range r.runs {
		for i, on := range [][]wire.Label{nil, {fast}} {
			job.Spec.On = on
			took, err := r.run(job)
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], took)
		}
	}
	with, without := median(times[0]), median(times[1])
	ratio := with.Seconds() / without.Seconds()
	measured := fmt.Sprintf("%.2fx (%s against %s)", ratio, seconds(with), seconds(without))
	return []row{{"one node 10x slower, against the job without that node", "1.25x the time", measured, ratio <= 1.25}}, nil
}
