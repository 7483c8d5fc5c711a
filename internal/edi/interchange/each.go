package interchange

import (
	"context"
	"io"
	"runtime"
	"sync"
)

// Each validates every message, works on the messages in parallel, and hands
// on the results in the order of the file.
//
// Each goroutine calls newWorker once. A worker must not keep the message, and
// must set all of the result, whose memory is used again. emit runs on the
// caller's goroutine, must not keep the result, and stops the reading with an error.
func Each[T any](ctx context.Context, r io.Reader, o Options, newWorker func() func(*Message, *T), emit func(*T) error) (Summary, error) {
	return each(ctx, newSplitter(r, o), newWorker, emit)
}

// A batch is enough messages to make a hand-over between goroutines cheap.
type batch[T any] struct {
	text    []byte
	ends    []int // of each message in text
	frames  []frame
	results []T
	done    chan struct{}
}

const batchBytes = 64 << 10

// fill takes the next messages, and returns io.EOF with the last of them.
func (b *batch[T]) fill(s *splitter) error {
	b.text, b.ends, b.frames = b.text[:0], b.ends[:0], b.frames[:0]
	for len(b.text) < batchBytes {
		text, f, err := s.next(b.text)
		if err != nil {
			return err
		}
		if s.skip != nil && s.skip(f.Number) {
			b.text = text[:len(b.text)]
			continue
		}
		b.text, b.ends, b.frames = text, append(b.ends, len(text)), append(b.frames, f)
		if len(b.results) < len(b.frames) {
			b.results = append(b.results, *new(T))
		}
	}
	return nil
}

func (b *batch[T]) process(m *Message, work func(*Message, *T)) {
	start := 0
	for i, end := range b.ends {
		m.load(b.frames[i], b.text[start:end])
		work(m, &b.results[i])
		start = end
	}
	b.done <- struct{}{}
}

func each[T any](ctx context.Context, s *splitter, newWorker func() func(*Message, *T), emit func(*T) error) (Summary, error) {
	// One reader cannot keep more busy, and each costs memory.
	const mostWorkers = 12
	workers := min(runtime.GOMAXPROCS(0), mostWorkers)
	ahead := 2*workers + 2
	todo := make(chan *batch[T], ahead)
	var running sync.WaitGroup
	defer running.Wait()
	defer close(todo)
	for range workers {
		running.Go(func() {
			m, work := &Message{lenient: s.lenient}, newWorker()
			for b := range todo {
				b.process(m, work)
			}
		})
	}

	// The caller's goroutine reads ahead, and emits the oldest batch whenever
	// it has none left to fill.
	var (
		queue []*batch[T]
		end   error
	)
	for end == nil || len(queue) > 0 {
		var b *batch[T]
		if end == nil && len(queue) < ahead {
			b = &batch[T]{done: make(chan struct{}, 1)}
		} else {
			b, queue = queue[0], queue[1:]
			<-b.done
			if err := ctx.Err(); err != nil {
				return s.Summary, err
			}
			for i := range b.frames {
				if err := emit(&b.results[i]); err != nil {
					return s.Summary, err
				}
			}
		}
		if end == nil {
			end = b.fill(s)
			todo <- b
			queue = append(queue, b)
		}
	}
	if end == io.EOF {
		end = nil
	}
	return s.Summary, end
}
