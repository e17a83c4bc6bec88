package wire

import (
	"bytes"
	"testing"
	"time"
)

// decodesStably checks that whatever decodes as a T survives being sent on.
func decodesStably[T any](t *testing.T, data []byte) {
	message, err := Unmarshal[T](data)
	if err != nil {
		return
	}
	var frame bytes.Buffer
	if err := WriteFrame(&frame, message); err != nil {
		t.Fatal(err)
	}
	again, err := ReadFrame[T](&frame)
	if err != nil || !bytes.Equal(Marshal(again), Marshal(message)) {
		t.Errorf("%+v came back as %+v, %v", message, again, err)
	}
}

func FuzzMessages(f *testing.F) {
	f.Add(Marshal(JobSpec{Name: "x", Inputs: []Location{{Path: "in"}}, Settings: DefaultSettings()}))
	f.Add(Marshal(JobStatus{Submitted: time.Unix(1, 1), Counters: []Counter{{Group: "g", Name: "n", Value: 1}}}))
	f.Add(Marshal(SingleStage()))
	f.Fuzz(func(t *testing.T, data []byte) {
		decodesStably[JobSpec](t, data)
		decodesStably[JobStatus](t, data)
		decodesStably[Outcome](t, data)
		if blueprint, err := Unmarshal[Blueprint](data); err == nil { // it comes from a user's program
			if blueprint.Check(&JobSpec{Inputs: []Location{{Path: "in"}}}) == nil && len(blueprint.Stages) == 0 {
				t.Error("a job of no stages passed")
			}
		}
	})
}

func FuzzSettings(f *testing.F) {
	for _, s := range AllSettings {
		f.Add(s.Name, s.Default)
	}
	for _, s := range PoolSettings {
		f.Add(s.Name, s.Default)
	}
	f.Add("weight", "NaN")
	f.Add("min", "12.5%")
	f.Fuzz(func(t *testing.T, name, value string) {
		settings := DefaultSettings()
		if err := settings.Set(name, value); err != nil && AsError(err).Message == "" {
			t.Error("a refusal gives no reason")
		}
		if settings.Set(name, value) == nil && (settings.Attempts < 1 || settings.MergeFactor < 2 || settings.SortBuffer < 0 || settings.Timeout < 0) {
			t.Errorf("the settings became %+v", settings)
		}
		pool := Pool{Weight: 1}
		if pool.Set(name, value) == nil && !(pool.Weight > 0 && pool.Min.Of(100) >= 0 && pool.Max.Of(100) >= 0) {
			t.Errorf("the pool became %+v", pool)
		}
	})
}

func FuzzIDs(f *testing.F) {
	for _, seed := range []string{"42", "map-7", "reduce-0", "plan", "map--1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if task, err := ParseTaskID(text); err == nil && (task.String() != text || task.Index < 0) {
			t.Errorf("%q is the task %+v", text, task)
		}
		if job, err := ParseJobID(text); err == nil {
			if again, err := ParseJobID(job.String()); err != nil || again != job {
				t.Errorf("%q is job %v, and then %v", text, job, again)
			}
		}
	})
}
