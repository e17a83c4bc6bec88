package itest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mrnode/itest/fleet"
	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// shellTask runs a line of shell as a job's one task, and gives what it printed.
func (r *rig) shellTask(line string) string {
	r.Helper()
	input := filepath.Join(r.dir, "one-line")
	r.must(os.WriteFile(input, []byte("line\n"), 0o644))
	return r.mrnode("run", "-i", input, "--map", line)
}

func TestATaskCannotReachItsNodesSecrets(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only a node that runs as root can run tasks as another user")
	}
	const cloudKey = "not-a-real-key"
	r := newRig(t)
	profile := filepath.Join(r.dir, "credentials")
	r.must(os.WriteFile(profile, []byte("[default]\naws_secret_access_key = "+cloudKey+"\n"), 0o600))
	n := r.add()
	n.Prefix = []string{"env", "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=" + cloudKey, "AWS_SHARED_CREDENTIALS_FILE=" + profile, "AWS_CONFIG_FILE=" + os.DevNull}
	r.start(n)

	proc, token := fmt.Sprint("/proc/", n.PID()), filepath.Join(n.Dir, "state", "token")
	private := []string{profile, proc + "/environ", proc + "/mem", proc + "/fd", proc + "/root" + token}
	seen := r.shellTask(fmt.Sprintf(`env; tr '\0' ' ' <%s/cmdline; echo; ls -l /proc/self/fd/
		for path in %s; do if sh -c ": <$path" 2>/dev/null; then echo "open $path"; else echo "shut $path"; fi; done`, proc, strings.Join(private, " ")))
	r.mentions(seen, "PATH=", "--listen")
	for _, path := range private {
		r.mentions(seen, "shut "+path+"\n")
		seen = strings.Replace(seen, "shut "+path+"\n", "", 1)
	}
	for _, secret := range []string{r.Token, cloudKey, "AWS_", filepath.Dir(token)} {
		if strings.Contains(seen, secret) {
			t.Errorf("a task sees %q:\n%s", secret, seen)
		}
	}

	// The node, which could follow these links, reads and writes for whoever asks.
	drop := filepath.Join(r.shared, "drop")
	r.must(errors.Join(os.Mkdir(drop, 0o777), os.Chmod(drop, 0o777)))
	r.shellTask(fmt.Sprintf("ln -s %[1]s %[3]s/file; ln -s %[2]s %[3]s/dir; ln -s %[2]s left-behind", token, filepath.Dir(token), drop))
	before := fleet.Files(filepath.Dir(token))
	r.mentions(r.fails("cat", "shared:"+drop+"/file"), "symbolic link")
	r.mentions(r.fails("cat", "shared:"+drop+"/dir/token"), "symbolic link")
	r.mentions(r.fails("run", "--map", "cat", "-i", filepath.Join(r.dir, "one-line"), "-o", "shared:"+drop+"/dir/out"), "symbolic link")
	r.sameLines(fleet.Files(filepath.Dir(token)), before)
	r.mentions(strings.Join(before, " "), token)
}

// The mrnode command gives up on a node that has another token. These callers go on regardless.
func TestNoProtocolAnswersAStranger(t *testing.T) {
	r := newCluster(t, 1)
	addr := r.Nodes[0].Addr
	dial := func(network string) net.Conn {
		conn, err := net.Dial(network, addr)
		r.must(err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	packets := dial("udp")
	_, err := packets.Write([]byte("\x00\x81\xa5SeqNo\x01")) // memberlist's ping, which it would acknowledge if it took plain text
	r.must(err)

	public, private, err := ed25519.GenerateKey(nil)
	r.must(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	selfSigned, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	r.must(err)
	token, err := trust.ParseToken(r.Token)
	r.must(err)
	member, err := trust.NewCredentials(token)
	r.must(err)

	// The shuffle and the chunks are served within the API.
	for _, protocol := range []trust.Protocol{trust.API, trust.Raft, trust.Gossip, trust.Orders, trust.Membership} {
		conn, answer, err := member.Dial(r.ctx, &net.Dialer{}, addr, protocol, trust.Greeting{})
		if err == nil {
			conn.Close()
		} else if answer.Version == 0 {
			t.Fatalf("%s does not answer even the token: %v", protocol, err)
		}
		for _, certificate := range []*tls.Certificate{{}, {Certificate: [][]byte{selfSigned}, PrivateKey: private}} {
			stranger := tls.Client(dial("tcp"), &tls.Config{
				InsecureSkipVerify: true, NextProtos: []string{string(protocol)},
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil },
			})
			_ = wire.WriteFrame(stranger, trust.Greeting{Version: answer.Version}) // the node may have hung up already
			if n, _ := stranger.Read(make([]byte, 1)); n > 0 {
				t.Errorf("%s answers a caller that has no token", protocol)
			}
		}
	}

	plain := dial("tcp")
	_, err = io.WriteString(plain, "POST /shuffle/v1/fetch HTTP/1.1\r\nHost: node\r\nConnection: close\r\n\r\n")
	r.must(err)
	if reply, _ := io.ReadAll(plain); strings.Contains(string(reply), "HTTP/") {
		t.Errorf("plain HTTP is answered with %q", reply)
	}
	r.must(packets.SetReadDeadline(time.Now().Add(200 * time.Millisecond)))
	if n, _ := packets.Read(make([]byte, 1<<10)); n > 0 {
		t.Error("gossip answers a packet in plain text")
	}
}

func TestInputPastALimitIsRefusedUnderAMemoryCap(t *testing.T) {
	r := newRig(t, "--memory=256MiB")
	n := r.add()
	if os.Getenv("GORACE") == "" { // the race detector maps far more than this
		n.Prefix = []string{"sh", "-c", `ulimit -d 786432 && exec "$@"`, "sh"}
	}
	r.start(n)
	small, huge := filepath.Join(r.shared, "small"), filepath.Join(r.shared, "huge")
	r.must(errors.Join(os.WriteFile(small, []byte("word\n"), 0o644), os.WriteFile(huge, []byte(strings.Repeat("x", 2<<20)), 0o644), os.Truncate(huge, 5<<30)))
	count, long := binaries.Path("wordcount"), strings.Repeat("x", 100<<10)
	for want, args := range map[string][]string{
		"256 KiB":    {"run", count, "-i", small, "--", long, long, long},
		"4 GiB":      {"run", count, "-i", small, "--file", huge},
		"max-record": {"run", count, "-i", "shared:" + huge, "--split-size", "8GiB", "--reducers", "1", "--set", "max-record=1MiB"},
		"maps":       {"run", count, "-i", "shared:" + huge, "--split-size", "1KiB", "--reducers", "1"},
		"program":    {"run", huge, "-i", small},
		"token":      {"jobs", "--token-file", huge},
		"255":        {"put", small, "mr:" + long},
		"64":         {"pools", "set", long},
	} {
		_, err := n.CLI().Run(r.ctx, args...)
		if _, refusal, _ := strings.Cut(fmt.Sprint(err), "mrnode: "); !strings.Contains(refusal, want) {
			t.Errorf("wanted a refusal with %q, and got %.1000s", want, refusal)
		}
	}
	r.sameLines(splitLines(r.mrnode("run", count, "-i", small)), []string{"word\t1"})
}

// The node ends a task that passes its task-memory, so success shows that the engine kept within it.
func TestAGroupFarLargerThanATasksMemoryIsReduced(t *testing.T) {
	if os.Getenv("GORACE") != "" {
		t.Skip("the race detector multiplies what a task takes")
	}
	r := newCluster(t, 1, steady, "--memory=128MiB")
	count := filepath.Join(r.dir, "count")
	r.must(os.WriteFile(count, []byte("200000\n"), 0o644))
	job := []string{"run", "-i", count, "--reduce", "wc -l", "--reducers", "1", "--set", "task-memory=48MiB", "--set", "attempts=1", "--map"}
	r.sameLines(splitLines(r.mrnode(append(job, "read n; seq -f 'key\t%01000.0f' $n")...)), []string{"200000"})
	r.mentions(r.fails(append(job, `read n; seq -f '%01000.0f' $n | tail -n $n | sleep 300`)...), "task-memory")
}

func TestAWindowTooLargeForATaskIsRefusedWithTheMemoryThatItNeeds(t *testing.T) {
	r := newCluster(t, 1, steady, "--memory=1GiB")
	long := filepath.Join(r.dir, "long.zst")
	r.must(os.WriteFile(long, []byte("\x28\xb5\x2f\xfd\x00\x88\x11\x00\x00a\n"), 0o644)) // with a window of 128 MiB
	job := []string{"run", "-i", long, "--map", "cat", "--reduce", "cat", "--set"}
	r.mentions(r.fails(append(job, "task-memory=256MiB")...), "long.zst", "window of 128 MiB", "of 256 MiB", "--set task-memory=448MiB")
	r.sameLines(splitLines(r.mrnode(append(job, "task-memory=448MiB")...)), []string{"a"})
}

func TestADirectoryOfAnotherFormatIsRefusedAndLeftAsItIs(t *testing.T) {
	r := newCluster(t, 1)
	n := r.Nodes[0]
	r.must(n.Stop(r.ctx))
	contents := func() map[string]string {
		all := map[string]string{}
		for _, path := range fleet.Files(n.Dir) {
			data, err := os.ReadFile(path)
			r.must(err)
			all[path] = string(data)
		}
		return all
	}
	identity := filepath.Join(n.Dir, "state", "identity")
	r.must(os.WriteFile(identity, []byte(strings.Replace(contents()[identity], `"version": `, `"version": 9`, 1)), 0o600))
	before := contents()
	r.mentions(r.refused(n), identity, "format version 9")
	if !maps.Equal(contents(), before) {
		t.Error("the directory has changed")
	}
}
