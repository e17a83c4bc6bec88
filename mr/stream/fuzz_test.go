package stream

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func FuzzKeySpecs(f *testing.F) {
	f.Add("-k2,2nr -k1.2,1.3", "\t", "abc\t-12.5\tx")
	f.Add("-n -k 3", "::", "a::b::7")
	f.Fuzz(func(t *testing.T, options, separator, key string) {
		specs, _, err := parseKeySpecs(options)
		if err != nil || separator == "" {
			return
		}
		k := keying{Separator: separator, Order: specs}
		if decoded := k.decode(k.encoder()(key)); decoded != key {
			t.Errorf("%q came back as %q", key, decoded)
		}
	})
}

func FuzzCommandLine(f *testing.F) {
	f.Add("-mapper\n'cut -f1' x\n-reducer\naggregate\n-numReduceTasks\n2\n-cmdenv\nA=b")
	f.Add("-D\nstream.num.map.output.key.fields=2\n-Da=${b}\n-Db=${a}\n-D\nmapreduce.partition.keycomparator.options=-k2n")
	f.Add("-input\ns3://b/{a,b{c,d}},s3://b/e\n-inputformat\norg.apache.hadoop.mapred.lib.NLineInputFormat")
	f.Fuzz(func(t *testing.T, lines string) {
		// Only what is in an empty directory may be read or listed.
		if local := strings.ReplaceAll(lines, "s3://b/", ""); strings.Contains(local, "/") {
			return
		}
		inDirectory(t)
		job, err := parse(append(strings.Split(lines, "\n"), "-input", "s3://b/in", "-output", "out")...)
		if err != nil {
			return
		}
		if _, err := decodeScript(job.Spec.Script.Body); err != nil || job.Spec.Reducers < 0 || job.Spec.Reducers > wire.MaxReducers {
			t.Errorf("%+v passed, and its script gives %v", job.Spec, err)
		}
	})
}

func FuzzConf(f *testing.F) {
	f.Add(`<?xml version="1.0"?><configuration><property><name>a</name><value>${b}</value><final>true</final></property><property name="b" value="c"/></configuration>`)
	path := filepath.Join(f.TempDir(), "conf.xml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		read, err := readConfs([]string{path})
		if err == nil {
			_, err = read.expand()
		}
		if err != nil && !wire.HasCode(err, wire.Invalid) {
			t.Errorf("the file is not blamed for %v", err)
		}
	})
}

func FuzzDouble(f *testing.F) {
	for _, seed := range []string{"1.5", " -1e-7d", "0x1p3", "Infinity", "12345678.9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		x, ok := parseDouble(text)
		if !ok {
			return
		}
		if again, ok := parseDouble(formatDouble(x)); !ok || cmp.Compare(again, x) != 0 {
			t.Errorf("%v is written as %s, which is %v", x, formatDouble(x), again)
		}
	})
}
