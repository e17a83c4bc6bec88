package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

func sampleStatus() JobStatus {
	return JobStatus{
		ID: 1 << 40, Name: string(make([]byte, 70_000)), State: JobFailed, Submitted: time.Unix(1_800_000_000, 5),
		Maps:     PhaseStatus{Total: 300, Fraction: 0.25},
		Error:    Errorf(Denied, "no").Fix("Ask."),
		Counters: make([]Counter, 20), Elapsed: -time.Hour,
	}
}

func TestFramesRoundTripAndEndCleanly(t *testing.T) {
	var stream bytes.Buffer
	for range 2 {
		if err := WriteFrame(&stream, sampleStatus()); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		if got, err := ReadFrame[JobStatus](&stream); err != nil || !reflect.DeepEqual(got, sampleStatus()) {
			t.Fatalf("the frame came back changed, with error %v", err)
		}
	}
	if _, err := ReadFrame[JobStatus](&stream); !errors.Is(err, io.EOF) {
		t.Errorf("between frames: got %v, want EOF", err)
	}
}

func TestReadFrameRefusesCutAndHugeFrames(t *testing.T) {
	for name, data := range map[string][]byte{"cut after the length": {0, 0, 0, 9}, "too long": {0xff, 0, 0, 0}} {
		if _, err := ReadFrame[JobStatus](bytes.NewReader(data)); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestShapeRefusesWhatWouldHarmTheDecoder(t *testing.T) {
	for name, data := range map[string][]byte{
		"nothing":        {},
		"huge bytes":     {0xc6, 0x10, 0, 0, 0},
		"huge array":     {0xdd, 0x10, 0, 0, 0},
		"huge map":       {0xdf, 0xff, 0xff, 0xff, 0xff},
		"cut length":     {0xdd, 0},
		"deep nesting":   append(bytes.Repeat([]byte{0x91}, 1000), 1),
		"trailing bytes": {1, 1},
		"unknown type":   {0xc1},
	} {
		if checkShape(data) == nil {
			t.Errorf("%s passed", name)
		}
	}
}

func TestNilInPlaceOfATimeIsAnError(t *testing.T) {
	if _, err := Unmarshal[JobStatus]([]byte("\x81\xa9submitted\xc0")); err == nil {
		t.Error("it was decoded")
	}
}

func FuzzShape(f *testing.F) {
	f.Add(Marshal(JobSpec{Name: "x", Args: []string{"a"}, Settings: DefaultSettings()}))
	f.Add(Marshal(JobStatus{Submitted: time.Unix(1, 1)}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if checkShape(data) != nil {
			return
		}
		reader := bytes.NewReader(data)
		if err := msgpack.NewDecoder(reader).Skip(); err != nil || reader.Len() != 0 {
			t.Errorf("%x passed, but the decoder leaves %d bytes, with error %v", data, reader.Len(), err)
		}
	})
}
