// Package s3test runs a real S3 server, SeaweedFS, on loopback for tests, and a proxy that makes it misbehave.
package s3test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"
)

// Bucket is the server's one bucket. Each test keeps to a prefix of its own.
const Bucket = "data"

const longestStart = 2 * time.Minute

// Server is a SeaweedFS process that tests share. The zero value is ready, and [Server.Need] starts it.
type Server struct {
	URL           string
	KeyID, Secret string
	Client        *minio.Core

	once    sync.Once
	err     error
	dir     string
	ports   []string
	process *os.Process
	exited  chan struct{}
}

// Need starts the server unless it is running, or skips the test if SeaweedFS is not installed.
func (s *Server) Need(t testing.TB) {
	t.Helper()
	if s.Start(); errors.Is(s.err, exec.ErrNotFound) {
		t.Skip(`this test needs SeaweedFS's "weed" on PATH; conda-forge has it as seaweedfs`)
	}
	check(t, s.err)
}

// Start takes about 15 s, nearly all of them idle, so it pays to call it early and in the background.
func (s *Server) Start() {
	s.once.Do(func() {
		// SeaweedFS binds some of its ports seconds after they were found free, and another test may have taken one.
		for range 5 {
			if s.err = s.start(); s.err == nil || !strings.Contains(s.err.Error(), syscall.EADDRINUSE.Error()) {
				return
			}
		}
	})
}

func (s *Server) start() (err error) {
	weed, err := exec.LookPath("weed")
	if err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp("", "s3test"); err != nil {
		return err
	}
	s.KeyID, s.Secret = rand.Text(), rand.Text()
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin"]}]}`, s.KeyID, s.Secret)
	if err := os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return err
	}
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-volume.minFreeSpace=0", "-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.ip.bind=127.0.0.1", "-s3.localSocket=s3.sock", "-s3.iam=false", "-s3.port.iceberg=0",
	}
	flags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	if s.ports, err = freePorts(len(flags)); err != nil {
		return err
	}
	for i, flag := range flags {
		args = append(args, "-"+flag+"="+s.ports[i])
	}
	addr := "127.0.0.1:" + s.ports[0]
	s.URL = "http://" + addr
	if s.Client, err = minio.NewCore(addr, &minio.Options{Creds: credentials.NewStaticV4(s.KeyID, s.Secret, ""), Region: "us-east-1"}); err != nil {
		return err
	}

	var log bytes.Buffer
	cmd := exec.Command(weed, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, &log, &log, endWithParent()
	// One volume is enough, and a new master pauses before it makes a second.
	cmd.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), longestStart)
	defer cancel()
	s.process, s.exited = cmd.Process, make(chan struct{})
	go func() {
		_ = cmd.Wait()
		cancel()
		close(s.exited)
	}()
	if err := s.awaitReady(ctx, addr); err != nil {
		s.stop()
		return fmt.Errorf("SeaweedFS did not start: %w\n%s", err, &log)
	}
	return nil
}

// awaitReady waits until objects can be stored. A new master takes one, and then none until it has warmed up.
func (s *Server) awaitReady(ctx context.Context, addr string) error {
	for ; ; time.Sleep(50 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
			_ = s.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // the write tells whether it is there
			err = cmp.Or(s.put(ctx, "ready/1", "x"), s.put(ctx, "ready/2", "x"))
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
}

func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// Close ends the server, if it was started, and removes its data.
func (s *Server) Close() {
	s.once.Do(func() {}) // waits for a start that is under way
	s.stop()
}

func (s *Server) stop() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.exited
	}
	os.RemoveAll(s.dir)
	for _, port := range s.ports { // no flag moves these
		sockets, _ := filepath.Glob("/tmp/seaweedfs-*-grpc-" + port + ".sock")
		for _, socket := range sockets {
			os.Remove(socket)
		}
	}
}

// Env gives the variables for a node that is to use the server, by way of endpoint, and nothing of its user's own.
// A later NAME=VALUE overrides an earlier one.
func (s *Server) Env(endpoint string, more ...string) []string {
	return append([]string{
		"AWS_ENDPOINT_URL_S3=" + endpoint, "AWS_ACCESS_KEY_ID=" + s.KeyID, "AWS_SECRET_ACCESS_KEY=" + s.Secret, "AWS_SESSION_TOKEN=",
		"AWS_REGION=us-east-1", "AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}, more...)
}

// Put stores objects, given by key.
func (s *Server) Put(t testing.TB, objects map[string]string) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for key, content := range objects {
		group.Go(func() error { return s.put(t.Context(), key, content) })
	}
	check(t, group.Wait())
}

func (s *Server) put(ctx context.Context, key, content string) error {
	_, err := s.Client.PutObject(ctx, Bucket, key, strings.NewReader(content), int64(len(content)), "", "", minio.PutObjectOptions{DisableContentSha256: true})
	return err
}

// Get gives an object's content.
func (s *Server) Get(t testing.TB, key string) string {
	t.Helper()
	body, _, _, err := s.Client.GetObject(t.Context(), Bucket, key, minio.GetObjectOptions{})
	check(t, err)
	defer body.Close()
	content, err := io.ReadAll(body)
	check(t, err)
	return string(content)
}

// Names lists the objects under a directory, without its name, sorted.
func (s *Server) Names(t testing.TB, dir string) (names []string) {
	t.Helper()
	for entry := range s.Client.ListObjectsIter(t.Context(), Bucket, minio.ListObjectsOptions{Prefix: dir + "/", Recursive: true}) {
		if check(t, entry.Err); !strings.HasSuffix(entry.Key, "/") {
			names = append(names, strings.TrimPrefix(entry.Key, dir+"/"))
		}
	}
	slices.Sort(names)
	return names
}

// Uploads is like [Server.Names] for multipart uploads that are still open.
func (s *Server) Uploads(t testing.TB, dir string) (names []string) {
	t.Helper()
	page, err := s.Client.ListMultipartUploads(t.Context(), Bucket, dir+"/", "", "", "", 1000)
	check(t, err)
	for _, upload := range page.Uploads {
		names = append(names, strings.TrimPrefix(upload.Key, dir+"/"))
	}
	slices.Sort(names)
	return names
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
