package main

import "testing"

func TestRatesAreInBytesOrBitsAndNeverGuessed(t *testing.T) {
	for text, want := range map[string]rateFlag{
		"10MB/s": 10e6, "1MiB": 1 << 20, "100Mbit/s": 12.5e6, "1 Gbit": 125e6, "100Mb/s": 0, "100Mbps": 0, "0": 0, "fast": 0,
	} {
		var got rateFlag
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d and the error %v, want %d", text, got, err, want)
		}
	}
}
