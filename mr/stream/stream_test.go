package stream

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// inDirectory moves to a new directory that holds some files, given as path, content, path, content.
func inDirectory(t *testing.T, contents ...string) {
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(contents, 2) {
		if err := os.MkdirAll(filepath.Dir(pair[0]), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(pair[0], []byte(pair[1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func parse(args ...string) (Submission, error) {
	return Parse(args, Caller{
		OwnFlag: func([]string) (int, error) { return 0, nil },
		Locate: func(text string) (wire.Location, error) {
			if place, ok := strings.CutPrefix(text, "s3://"); ok {
				return wire.Location{Scheme: wire.S3, Path: place}, nil
			}
			return wire.Location{Path: text}, nil
		},
	})
}

// parseWords adds an input and an output to flags that have no spaces in their values.
func parseWords(flags string) (Submission, error) {
	return parse(strings.Fields(flags + " -input s3://b/in -output out")...)
}

func mustParse(t *testing.T, flags string) (Submission, *script) {
	t.Helper()
	job, err := parseWords(flags)
	if err != nil {
		t.Fatal(err)
	}
	s, err := decodeScript(job.Spec.Script.Body)
	if err != nil {
		t.Fatal(err)
	}
	return job, s
}

func TestWhatWouldChangeTheResultIsRefusedByName(t *testing.T) {
	for flags, want := range map[string]string{
		"-mapper cat -D a=b":         "-D comes after -mapper",
		"-D a":                       `"a" does not set`,
		"-maper cat":                 "no flag -maper",
		"-mapper cut -f2":            "no flag -f2",
		"-mapper python map.py":      `"map.py" belongs to no flag`,
		"-mapper":                    "-mapper needs a value",
		"-mapper ''":                 "is no command",
		"-numReduceTasks -1":         `"-1" reducers`,
		"-mapper com.example.Tokens": "com.example.Tokens",
		"-mapper cat -reducer " + mapredLib + "Other": "lib.Other",
		"-reducer cat": "byte offsets",
		"-inputformat SequenceFileAsTextInputFormat": "SequenceFileAsTextInputFormat",
		"-outputformat a.MultipleOutput":             "a.MultipleOutput",
		"-partitioner a.TotalOrder":                  "a.TotalOrder",
		"-inputreader StreamXmlRecordReader,begin=a": "StreamXmlRecordReader",
		"-io typedbytes":                             "typedbytes",
		"-files hdfs:///a#b":                         "hdfs:///a#b",
		"-input hdfs://name/logs":                    "HDFS",
		"-input file://host/logs":                    "another host",
		"-input a{b":                                 "not closed",
		"-input " + strings.Repeat("{a,b}", 60):      "more than 10000",
		"-fs hdfs://name":                            "fs.defaultFS",
		"-D stream.map.output=rawbytes":              "stream.map.output=rawbytes",
		"-D mapred.output.value.groupfn.class=a.B":   "group.comparator.class=a.B",
		"-D mapred.output.key.comparator.class=a.B":  "comparator a.B",
		"-D mapred.text.key.comparator.options=-k2f": `"-k2f"`,
		"-D mapred.task.timeout=10m":                 `mapreduce.task.timeout cannot be "10m"`,
		"-D mapred.job.priority=URGENT":              "mapreduce.job.priority",
		"-D a=${b} -D b=x${c} -D c=${a}":             "do not come to an end",
		"-conf absent.xml":                           "absent.xml",

		"-D mapred.output.compress=true -D mapred.output.compression.codec=a.SnappyCodec": "a.SnappyCodec",
		"-D mapreduce.fileoutputcommitter.marksuccessfuljobs=false":                       "marksuccessfuljobs",
	} {
		if _, err := parseWords(flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", flags, err, want)
		}
	}
}

func TestAnEmptyCommandIsNotTakenForTheIdentity(t *testing.T) {
	if _, err := parse("-input", "s3://b/in", "-output", "out", "-mapper", ""); err == nil || !strings.Contains(err.Error(), "-mapper needs a value") {
		t.Errorf("got %v", err)
	}
}

func TestWhatOnlyConcernsHadoopGetsOneNote(t *testing.T) {
	job, _ := mustParse(t, "-D mapreduce.map.java.opts=-Xmx2g -D yarn.a=1 -D my.own=1 -D mapred.job.name=x -libjars a.jar -mapper map.R")
	if len(job.Notes) != 1 || !strings.HasSuffix(job.Notes[0], ": mapreduce.map.java.opts, yarn.a, -libjars") {
		t.Errorf("got %q", job.Notes)
	}
	if job, _ := mustParse(t, "-D my.own=1 -D stream.map.input=text -mapper cat -io text"); job.Notes != nil {
		t.Errorf("got %q", job.Notes)
	}
}

func TestPropertiesBecomeSettings(t *testing.T) {
	job, _ := mustParse(t, `-D mapred.job.queue.name=night -D mapreduce.job.priority=VERY_HIGH -D mapred.map.max.attempts=2
		-D mapreduce.task.timeout=0x5dc -D mapred.max.reduce.failures.percent=5 -D mapred.map.tasks.speculative.execution=FALSE
		-D mapreduce.reduce.speculative=true -D io.sort.mb=2047 -D io.sort.spill.percent=0.85 -D mapred.output.compress=true
		-D mapreduce.job.running.map.limit=3 -D mapreduce.job.running.reduce.limit=9 -D mapreduce.job.reduces=7 -numReduceTasks 2`)
	want := wire.DefaultSettings()
	want.Pool, want.Priority, want.MapAttempts, want.Timeout, want.TolerateReduces = "night", 2, 2, 1500*time.Millisecond, 5
	want.Speculate, want.SortBuffer, want.SpillThreshold, want.Format.Compress, want.MaxSlots = false, 1<<30, 85, wire.Deflate, 3
	if job.Spec.Settings != want || job.Spec.Reducers != 2 {
		t.Errorf("got %d reducers and %+v", job.Spec.Reducers, job.Spec.Settings)
	}
	for _, row := range conversions {
		if _, found := wire.FindSetting(row.setting); !found {
			t.Errorf("%s is for %s, which is no setting", row.property, row.setting)
		}
	}
}

func TestLaterPropertiesWinAndExpand(t *testing.T) {
	t.Setenv("SHADE", "dark")
	inDirectory(t,
		"a.xml", `<configuration><property><name> kept </name><value>a</value><final>true</final></property>
			<property><name>beaten</name><value>a</value></property><property name="gone" value="a"/></configuration>`,
		"b.xml", `<configuration><property><name>kept</name><value>b</value></property>
			<property><name>beaten</name><value>b&#9;</value></property><property name="late" value="b"/></configuration>`)
	job, _ := mustParse(t, `-D user.name=ada -D late=${mapred.job.name}/${user.name} -conf a.xml -conf b.xml -Dgone= -D mapreduce.job.name=x
		-D vars=${env.SHADE}${env.NO_SHADE:-!}${unset}${kept} -verbose -jobconf mapred.job.name=${kept}=y`)
	for _, want := range []string{"kept=a", "beaten=b\t", "late=a=y/ada", "vars=dark!${unset}${kept}"} {
		if !slices.Contains(job.Listing, want) {
			t.Errorf("no %q in %q", want, job.Listing)
		}
	}
	if slices.ContainsFunc(job.Listing, func(p string) bool { return strings.HasPrefix(p, "gone") }) {
		t.Errorf("an empty value left %q", job.Listing)
	}
}

func TestConfIsReadAsPeopleSaveIt(t *testing.T) {
	conf := func(encoding, value string) string {
		return `<?xml version="1.0" encoding="` + encoding + `"?>` + "\r\n<!-- x -->\r\n" +
			`<configuration><property><name>mapred.job.name</name><value>` + value + `</value><description>d</description></property></configuration>`
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + conf("UTF-16", "é"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	inDirectory(t, "marked", "\uFEFF"+conf("UTF-8", "<![CDATA[é]]>"), "wide", string(wide), "latin", conf("ISO-8859-1", "\xe9"),
		"empty", "", "cut", conf("UTF-8", "x")[:90], "other", "<project/>", "includes", `<configuration><xi:include href="a"/></configuration>`)
	for _, name := range []string{"marked", "wide", "latin"} {
		if job, _ := mustParse(t, "-conf "+name); job.Spec.Name != "é" {
			t.Errorf("%s names the job %q", name, job.Spec.Name)
		}
	}
	for _, name := range []string{"empty", "cut", "other", "includes"} {
		if _, err := parseWords("-conf " + name); err == nil || !strings.Contains(err.Error(), "-conf "+name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCommandsAreCutAtSpacesAndQuotes(t *testing.T) {
	for command, want := range map[string][]string{
		` a  "b 'c'"d'' `: {"a", "b 'c'", "d"},
		"a\tb 'un ended":  {"a\tb", "un ended"},
		`x="1"'2'`:        {"x=", "1", "2"},
		`a"`:              {"a"},
	} {
		if got := splitCommand(command); !slices.Equal(got, want) {
			t.Errorf("%s is cut into %q", command, got)
		}
	}
}

func TestShippedProgramsGoByTheirNames(t *testing.T) {
	inDirectory(t, "d/a.sh", "", "d/my.Reducer", "")
	job, s := mustParse(t, "-files file:///x/y#z -file d/* d/a.sh -mapper ./d/a.sh -reducer my.Reducer -combiner e/a.sh")
	if got := slices.Concat(s.Map.Argv, s.Reduce.Argv, s.Combine.Argv); !slices.Equal(got, []string{"a.sh", "my.Reducer", "e/a.sh"}) {
		t.Errorf("the programs are %q", got)
	}
	if !slices.Equal(job.Files, []string{"d/a.sh", "d/my.Reducer", "/x/y#z"}) {
		t.Errorf("the files are %q", job.Files)
	}
}

func TestInputsNameHadoopsFiles(t *testing.T) {
	inDirectory(t, "a/1", "", "a/2", "", "a/_x", "", "b/1", "", "b/sub/3", "", "_c/1", "", "d/.only", "", "e/x,y", "", "e/*", "")
	const recursive = "-D mapred.input.dir.recursive=true "
	for flags, want := range map[string]string{
		"-input a,a/1":              "a/1 a/2 a/1",
		"-input {a/{1,9},b/[!s]}":   "a/1 b/1",
		"-input a/{1,?}":            "a/1 a/2",
		"-input */1":                "_c/1 a/1 b/1",
		"-input a/[^1]*":            "a/2",
		`-input e/x\,y e/\*`:        "e/x,y e/*",
		"-input d":                  "",
		recursive + "-input b":      "b/1 b/sub/3",
		"-input s3a://b/{x,y}/[!a]": "s3://b/x/[^a] s3://b/y/[^a]",
		"-input b":                  `holds the directory "sub"`,
		"-input a/_x":               "matches no file",
		"-input _c/":                "matches no file",
		"-input a,z*":               `"z*" matches no file`,
		"-input s3://b/_x":          "matches no file",
	} {
		job, err := parse(strings.Fields(flags + " -output out")...)
		if err != nil {
			if wire.HasCode(err, wire.Invalid) || want == "" || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", flags, err, want)
			}
			continue
		}
		var got []string
		for _, input := range job.Spec.Inputs {
			paths := []string{input.String()}
			if input.Scheme == wire.Client {
				if paths, err = files.Paths(files.OS{}, input.Path, nil); err != nil {
					t.Fatal(err)
				}
			}
			got = append(got, paths...)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s reads %q, want %s", flags, got, want)
		}
	}
	if job, err := parse("-input", "a/*", "-output", "out"); err != nil || len(job.Spec.Inputs) != 1 {
		t.Errorf("a pattern that means the same to mrnode became %v (%v)", job.Spec.Inputs, err)
	}
}

func TestAnotherVersionIsRefused(t *testing.T) {
	if _, err := decodeScript(wire.Marshal(script{Version: scriptVersion + 1})); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
