package shuffle

import (
	"bufio"
	"encoding/binary"
	"net/http"
	"time"

	"github.com/klauspost/compress/s2"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/store"
)

// sender answers one request. out keeps its first error, so only the last write of each step is checked.
type sender struct {
	store       *store.Store
	out         *bufio.Writer
	compress    bool
	buf, packed *[]byte
}

func (s *Service) serve(w http.ResponseWriter, r *http.Request) {
	asked, err := rpc.ReadRequest[request](w, r)
	if err != nil {
		rpc.Refuse(w, err)
		return
	}
	if !asked.Capped { // a capped peer may leave the buffers between the two full for any time
		w = patientWriter{w, sendStall * s.config.Patience}
	}
	to := sender{
		store: s.config.Store, out: bufio.NewWriterSize(s.config.Cap.Reply(r.Context(), w), 32<<10),
		compress: asked.Compress || s.compresses(asked.Wants),
		buf:      blockBuffers.Get().(*[]byte), packed: blockBuffers.Get().(*[]byte),
	}
	defer blockBuffers.Put(to.buf)
	defer blockBuffers.Put(to.packed)
	for _, want := range asked.Wants {
		if to.answer(want) != nil {
			return
		}
	}
	_ = to.out.Flush() // the peer notices a short reply
}

// compresses reports whether wants are for a job that this node knows to compress. A mirror may not know the job.
func (s *Service) compresses(wants []want) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(wants) > 0 && s.jobs[wants[0].Output.Job] != nil && s.jobs[wants[0].Output.Job].compress
}

// patientWriter gives up on a peer that has stopped reading.
type patientWriter struct {
	http.ResponseWriter
	limit time.Duration
}

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.limit)) // not every connection has deadlines
	return w.ResponseWriter.Write(p)
}

func (w patientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (s *sender) answer(want want) error {
	var chosen []choice
	output, err := s.store.Find(want.Output)
	if err == nil {
		chosen, err = s.choose(want, output)
	}
	if err != nil && !wire.HasCode(err, wire.NotFound) {
		return err
	}
	head := header{Missing: err != nil}
	for _, c := range chosen {
		head.Blocks = append(head.Blocks, c.Block)
	}
	encoded := wire.Marshal(head)
	prefix := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), want.sum(encoded))
	if _, err := s.out.Write(append(prefix, encoded...)); err != nil {
		return err
	}
	for _, c := range chosen {
		if c.data == nil {
			if c.data, err = output.Read(c.number, *s.buf); wire.HasCode(err, wire.NotFound) {
				return s.out.WriteByte(blockLost)
			} else if err != nil {
				return err
			}
			*s.buf = c.data
		}
		if err := s.send(c.data); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) send(block []byte) error {
	mark := []byte{blockFollows}
	if s.compress {
		if *s.packed = s2.Encode((*s.packed)[:cap(*s.packed)], block); len(*s.packed)+4 < len(block) {
			mark, block = binary.BigEndian.AppendUint32([]byte{blockPacked}, uint32(len(*s.packed))), *s.packed
		}
	}
	_, _ = s.out.Write(mark)
	_, err := s.out.Write(block)
	return err
}

// choice is a block to send: one of the output's by its number, or else data.
type choice struct {
	store.Block
	number int
	data   []byte
}

// choose gives the blocks that are wanted. Those that lie in bundles are bundled anew, without the others.
func (s *sender) choose(w want, output *store.Output) (chosen []choice, err error) {
	blocks := output.Blocks()
	bundler := store.Bundler{Emit: func(b store.Block, data []byte) error {
		chosen = append(chosen, choice{Block: b, data: append([]byte{}, data...)})
		return nil
	}}
	add := func(from, to int) {
		for i := from; i < to; i++ {
			_ = bundler.Flush() // Emit never fails
			chosen = append(chosen, choice{Block: blocks[i], number: i})
		}
	}
	if w.All {
		add(0, len(blocks))
	}
	for rest := w.Partitions; len(rest) > 0; {
		from, to := store.Span(blocks, rest[0])
		if from == to || !blocks[from].Bundled() {
			add(from, to)
			rest = rest[1:]
			continue
		}
		data, err := output.Read(from, *s.buf)
		if err != nil {
			return nil, err
		}
		*s.buf = data
		for bundle := blocks[from].Open(data); len(rest) > 0 && rest[0] <= int(blocks[from].Last); rest = rest[1:] {
			if block, found := bundle.Find(rest[0]); found {
				_ = bundler.Add(rest[0], block)
			}
		}
	}
	_ = bundler.Flush()
	return chosen, nil
}
