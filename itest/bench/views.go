package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	viewPause = 200 * time.Millisecond
	viewRuns  = 11
)

func init() { suites["views"] = (*bench).measureViews }

// view is a way to look at a job. It gives the text that a user would get.
type view struct {
	title string
	show  func(job string) (string, error)
	want  string // in that text
}

// measureViews prints how soon "status" and the dashboard answer, while a word count fills the cores and after it.
func (b *bench) measureViews(ctx context.Context) error {
	if err := b.needCluster(ctx); err != nil {
		return err
	}
	fetch, stop, err := b.openDashboard(ctx)
	if err != nil {
		return err
	}
	defer stop()
	cli := b.fleet.CLI()
	views := []view{
		{"`status`", func(job string) (string, error) { return cli.Run(ctx, "status", job) }, "wordcount"},
		{"its floor, `version`", func(string) (string, error) { return cli.Run(ctx, "version") }, "mrnode"},
		{"the job's page", func(job string) (string, error) { return fetch("/jobs/" + job) }, "wordcount"},
		{"the cluster's page", func(string) (string, error) { return fetch("/") }, "wordcount"},
		{"their floor, the style sheet", func(string) (string, error) { return fetch("/assets/style.css") }, "{"},
	}
	table := [][]string{{"view"}}
	for _, v := range views {
		table = append(table, []string{v.title})
	}
	for _, size := range b.sizes {
		during, after, err := b.viewJob(ctx, views, size)
		if err != nil {
			return err
		}
		table[0] = append(table[0], "during "+sizeName(size), "after")
		for i := range views {
			table[i+1] = append(table[i+1], duration(median(during[i]))+" ("+duration(slices.Max(during[i]))+")", duration(median(after[i])))
		}
	}
	printTable("Looking at a word count on three nodes: median (and worst) time.", table)
	return nil
}

// viewJob runs a job, and gives each view's times.
func (b *bench) viewJob(ctx context.Context, views []view, size int64) (during, after [][]float64, err error) {
	input, output := filepath.Join(b.data, "viewed"), filepath.Join(b.data, "viewed-counts")
	defer os.RemoveAll(input)
	defer os.RemoveAll(output)
	if err := b.writeShape(ctx, shapes["text"], size, input, func([]byte) {}); err != nil {
		return nil, nil, err
	}
	cli := b.fleet.CLI()
	job, err := cli.Submit(ctx, b.binaries.Path("wordcount"), "-i", place(cluster, input), "-o", place(cluster, output))
	if err != nil {
		return nil, nil, err
	}
	ended := make(chan error, 1)
	go func() {
		_, err := cli.Run(ctx, "wait", job)
		ended <- err
	}()
	during, after = make([][]float64, len(views)), make([][]float64, len(views))
	for running := true; running && err == nil; {
		if err = look(views, job, during); err == nil {
			select {
			case err = <-ended:
				running = false
			case <-time.After(viewPause):
			}
		}
	}
	for i := 0; i < viewRuns && err == nil; i++ {
		err = look(views, job, after)
	}
	return during, after, err
}

// look adds a time for each view.
func look(views []view, job string, times [][]float64) error {
	for i, v := range views {
		began := time.Now()
		text, err := v.show(job)
		if err != nil {
			return err
		}
		times[i] = append(times[i], time.Since(began).Seconds())
		if !strings.Contains(text, v.want) {
			return fmt.Errorf("%s lacks %q: %.200q", v.title, v.want, text)
		}
	}
	return nil
}

// openDashboard starts "mrnode ui" and follows its link, as a browser would.
func (b *bench) openDashboard(ctx context.Context) (fetch func(path string) (string, error), stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	ui := b.fleet.CLI().Command(ctx, "ui", "--listen", "127.0.0.1:0")
	stdout, err := ui.StdoutPipe()
	if err == nil {
		err = ui.Start()
	}
	stop = func() {
		cancel()
		_ = ui.Wait() // it was interrupted
	}
	if err != nil {
		stop()
		return nil, nil, err
	}
	link, _ := bufio.NewReader(stdout).ReadString('\n') // without one, the first fetch fails
	site, key, _ := strings.Cut(strings.TrimSpace(link), "/?")
	jar, _ := cookiejar.New(nil) // never fails
	browser := http.Client{Jar: jar}
	fetch = func(path string) (string, error) {
		response, err := browser.Get(site + path)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			err = errors.New(path + ": " + response.Status)
		}
		return string(page), err
	}
	if _, err := fetch("/?" + key); err != nil {
		stop()
		return nil, nil, err
	}
	return fetch, stop, nil
}
