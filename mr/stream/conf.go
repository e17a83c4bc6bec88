package stream

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mrnode/mr/wire"
)

const maxConfSize = 16 << 20

// confElement is a <configuration>, or anything in it.
type confElement struct {
	XMLName   xml.Name
	Name      string        `xml:"name"`
	Value     string        `xml:"value"`
	Final     string        `xml:"final"`
	NameAttr  string        `xml:"name,attr"`
	ValueAttr string        `xml:"value,attr"`
	FinalAttr string        `xml:"final,attr"`
	Children  []confElement `xml:",any"`
}

// readConfs reads Hadoop's XML files. A later value replaces an earlier one, unless that is final.
func readConfs(paths []string) (properties, error) {
	read, final := properties{}, map[string]bool{}
	for _, path := range paths {
		root, err := decodeConf(path)
		if err == nil {
			err = root.addTo(read, final)
		}
		if err != nil {
			return nil, wire.Errorf(wire.Invalid, "cannot read -conf %s: %v", path, err).
				Fix("Give a file of <property> elements in a <configuration>, with a -conf of its own for each file that it would include.")
		}
	}
	return read, nil
}

func decodeConf(path string) (root confElement, err error) {
	file, err := os.Open(path)
	if err != nil {
		return root, errors.Unwrap(err)
	}
	defer file.Close()
	limited := &io.LimitedReader{R: file, N: maxConfSize}
	decoder := xml.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(charset string, text io.Reader) (io.Reader, error) {
		switch strings.ToLower(charset) {
		case "utf8", "utf-16", "us-ascii": // UTF-16 has a byte order mark, so it is decoded already
			return text, nil
		case "iso-8859-1", "windows-1252":
			return charmap.Windows1252.NewDecoder().Reader(text), nil
		}
		return nil, errors.New("save it as UTF-8")
	}
	switch err = decoder.Decode(&root); {
	case limited.N == 0:
		err = fmt.Errorf("it is larger than %d MiB", maxConfSize>>20)
	case errors.Is(err, io.EOF), err == nil && root.XMLName.Local != "configuration":
		err = errors.New("it holds no <configuration>")
	}
	return root, err
}

func (e confElement) addTo(read properties, final map[string]bool) error {
	switch e.XMLName.Local {
	case "include":
		return errors.New("XInclude is not supported")
	case "property":
		name, value := presentName(cmp.Or(e.Name, e.NameAttr)), cmp.Or(e.Value, e.ValueAttr)
		if name == "" {
			return errors.New("a <property> has no <name>")
		}
		if !final[name] && value != "" {
			read.set(name, value)
		}
		final[name] = final[name] || strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true"
	}
	for _, child := range e.Children {
		if err := child.addTo(read, final); err != nil {
			return err
		}
	}
	return nil
}
