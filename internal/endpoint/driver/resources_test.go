package driver

import "testing"

type (
	port  struct{ closed int }
	queue struct{ port }
)

func (p *port) Close() { p.closed++ }

func TestAResourceIsMadeOnceAndClosedByItsOwner(t *testing.T) {
	lent := new(queue)
	r := &Resources{Lent: []Resource{lent}}
	own := Shared(r, func() *port { return new(port) })
	if Shared(r, func() *port { return new(port) }) != own || Shared(r, func() *queue { return new(queue) }) != lent {
		t.Error("a second one was made")
	}
	r.Close()
	r.Close()
	if own.closed != 1 || lent.closed != 0 {
		t.Errorf("its own was closed %d times, and the lent one %d", own.closed, lent.closed)
	}
}
