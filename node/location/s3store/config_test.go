package s3store

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mrnode/mr/wire"
	"mrnode/node/location/s3store/s3test"
)

func TestConfigComesFromVariablesAndThenFiles(t *testing.T) {
	home := t.TempDir()
	must(t, os.Mkdir(filepath.Join(home, ".aws"), 0o700))
	for name, text := range map[string]string{
		".aws/credentials": "\ufeff[default]\r\naws_access_key_id = id1\r\naws_secret_access_key = hush#1;x\r\n[work]\nAWS_ACCESS_KEY_ID=id2\naws_secret_access_key=hush2\naws_session_token=hush3\n" +
			"[half]\naws_secret_access_key=hush\n[routed]\naws_access_key_id=id\naws_secret_access_key=hush\n",
		".aws/config": "[default]\nregion = eu-west-1\ns3 =\n  region = nested\n[profile work]\nendpoint_url = http://127.0.0.1:9000\n" +
			"[profile helper]\ncredential_process = /bin/false x\n[profile role]\nrole_arn = arn\n[profile routed]\nservices = local\n",
		"broken": "[default]\nhush\n",
	} {
		must(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	for env, want := range map[string]string{
		"":                 "{id1 hush#1;x } eu-west-1 <nil>",
		"AWS_PROFILE=work": "{id2 hush2 hush3}  http://127.0.0.1:9000",
		"AWS_PROFILE=work AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=hush\r":                 "{a hush }  http://127.0.0.1:9000",
		"AWS_DEFAULT_REGION=b AWS_ENDPOINT_URL=https://127.0.0.1/":                          "{id1 hush#1;x } b https://127.0.0.1",
		"AWS_REGION=a AWS_DEFAULT_REGION=b AWS_ENDPOINT_URL=x AWS_ENDPOINT_URL_S3=http://s": "{id1 hush#1;x } a http://s",

		"HOME=":                      "has no S3 credentials",
		"AWS_PROFILE=helper":         "has no S3 credentials",
		"AWS_PROFILE=other":          `has no AWS profile "other"`,
		"AWS_PROFILE=role":           "assumes a role",
		"AWS_PROFILE=routed":         `"services"`,
		"AWS_PROFILE=half":           "secret key in its AWS profile",
		"AWS_SECRET_ACCESS_KEY=hush": "secret key in its environment",
		"AWS_SHARED_CREDENTIALS_FILE=" + home + "/broken": "cannot parse its AWS credentials file",
		"AWS_ENDPOINT_URL=127.0.0.1:9000":                 "not of the form",
		"AWS_ENDPOINT_URL=http://me:hush@127.0.0.1":       "not of the form",
		"AWS_ENDPOINT_URL=http://127.0.0.1/bucket":        "not of the form",
	} {
		config := configOf(append([]string{"HOME=" + home}, strings.Split(env, " ")...)...)
		printed := fmt.Sprintf("%v %+v %#v", config, config, config)
		if problem := config.Unusable(); problem != nil {
			if printed += problem.Message + problem.Remedy; !strings.Contains(problem.Message, want) || problem.Remedy == "" {
				t.Errorf("%q: got %+v, want %q", env, *problem, want)
			}
		} else if got := fmt.Sprintf("%v %s %v", *config.keys, config.region, config.endpoint); got != want {
			t.Errorf("%q: got %q, want %q", env, got, want)
		}
		if strings.Contains(printed, "hush") {
			t.Errorf("%q: a secret shows in %s", env, printed)
		}
	}
}

func TestCheckWordsWhatIsWrong(t *testing.T) {
	good := needServer(t)
	server.Put(t, map[string]string{"check/in/a": "a", "check/taken/x/y": "y", "check/object": "o"})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	listener.Close()
	silent := server.Proxy(t, func(*http.Request) s3test.Mishap { return s3test.Stall })
	failing := server.Proxy(t, func(*http.Request) s3test.Mishap { return s3test.Fail })
	echoing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no such route\n"+r.Header.Get("X-Amz-Security-Token")+r.Header.Get("Authorization"), http.StatusBadRequest)
	}))
	t.Cleanup(echoing.Close)

	const in, out = "data/check/in", "data/check/out"
	check := func(store *Store, input, output string) error {
		return store.Check(wire.JobSpec{Inputs: []wire.Location{{Scheme: wire.S3, Path: input}}, Output: wire.Location{Scheme: wire.S3, Path: output}})
	}
	must(t, check(good, in, out))
	must(t, check(good, "data/check/i*/?", "data/check/tak"))
	for _, c := range []struct {
		store         *Store
		input, output string
		code          wire.Code
		phrase        string
	}{
		{storeAt(server.URL, patience, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="), in, out, wire.Denied, "node n1 has no S3 credentials"},
		{storeAt(server.URL, patience, "AWS_SECRET_ACCESS_KEY=hush"), in, out, wire.Denied, "does not accept the S3 credentials of node n1"},
		{storeAt(server.URL, patience, "AWS_ACCESS_KEY_ID=hush"), in, out, wire.Denied, "does not accept the S3 credentials of node n1"},
		{storeAt("http://"+listener.Addr().String(), patience), in, out, wire.Denied, "connection refused"},
		{storeAt(silent, hasty), in, out, wire.Denied, "cannot reach S3 at " + silent + ": no answer in 500ms"},
		{storeAt(failing, patience), in, out, wire.Denied, "keeps failing with 500"},
		{storeAt(echoing.URL, patience, "AWS_SESSION_TOKEN=hush"), in, out, wire.Internal, "no such route ***"},
		{good, "absent/in", out, wire.NotFound, `no bucket "absent"`},
		{good, in, "absent/out", wire.NotFound, `no bucket "absent"`},
		{good, "a/in", out, wire.Invalid, `"s3://a/in" is not a place in S3`},
		{good, "data/check/i", out, wire.NotFound, `input "s3://data/check/i" does not exist`},
		{good, "data/check/in/*.log", out, wire.NotFound, `no file matches input "s3://data/check/in/*.log"`},
		{good, "data/check/in/[", out, wire.Invalid, "not a valid pattern"},
		{good, in, "data/check/taken/", wire.Conflict, `output "s3://data/check/taken" already exists`},
		{good, in, "data/check/object", wire.Conflict, "already exists"},
		{good, in, "data", wire.Conflict, "already exists"},
	} {
		t.Run(c.phrase, func(t *testing.T) {
			t.Parallel()
			err := check(c.store, c.input, c.output)
			wantError(t, err, c.code, c.phrase)
			if isFault(err) != (c.code == wire.Denied) {
				t.Errorf("the wrong party is blamed for %v", err)
			}
			for _, secret := range []string{"hush", server.KeyID, server.Secret} {
				if strings.Contains(fmt.Sprint(err), secret) {
					t.Errorf("a credential shows in %v", err)
				}
			}
		})
	}
}
