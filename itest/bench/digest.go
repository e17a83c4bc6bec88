package main

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"
)

// order is how far an output's lines must be in byte order.
type order int

const (
	anyOrder    order = iota
	withinParts       // each part by itself
	acrossParts       // all the parts, taken by name
)

func promisedOrder(job string) order {
	return map[string]order{"wordcount": withinParts, "secondary": withinParts, "sort": acrossParts}[job]
}

// digest identifies a multiset of lines, whatever their order and files.
type digest struct{ lines, sum uint64 }

func (d *digest) add(line []byte) {
	d.lines++
	d.sum += xxh3.Hash(line)
}

func (d digest) String() string { return fmt.Sprintf("%d lines, digest %016x", d.lines, d.sum) }

// digestOutput sums up the parts in dir, and checks their order.
func digestOutput(dir string, promised order) (digest, error) {
	return visitOutput(dir, promised, func([]byte) {})
}

// visitOutput is [digestOutput] that also shows visit each line.
func visitOutput(dir string, promised order, visit func(line []byte)) (d digest, err error) {
	parts, _ := filepath.Glob(filepath.Join(dir, "part-*"))
	if len(parts) == 0 {
		return d, fmt.Errorf("%s has no parts", dir)
	}
	var previous []byte
	for _, part := range parts {
		if promised != acrossParts {
			previous = nil
		}
		err := eachLine(part, func(line []byte) error {
			d.add(line)
			visit(line)
			line = bytes.TrimSuffix(line, []byte("\n"))
			if promised != anyOrder && bytes.Compare(previous, line) > 0 {
				return fmt.Errorf("%s is out of order: %.60q follows %.60q", part, line, previous)
			}
			previous = append(previous[:0], line...)
			return nil
		})
		if err != nil {
			return d, err
		}
	}
	return d, nil
}

// eachLine visits lines with their endings as they are, so that a difference there shows too.
func eachLine(path string, visit func([]byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 1<<20), math.MaxInt32)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length, _, err := bufio.ScanLines(data, atEOF)
		if length == 0 {
			return 0, nil, err
		}
		return length, data[:length], err
	})
	for lines.Scan() {
		if err := visit(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}
